import json

import numpy as np
import pytest

import rclab_hw
from rclab_hw.device.connection import open_transport
from rclab_hw.errors import RclabError
from rclab_hw.preprocessing.image_identifiers import get_searched_images
from rclab_hw.preprocessing.images import ImageRecords
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.tasks import candidates

DESIGN = random_network(16, 2, 0.2, samples=10, encoding={"size": 6}, loadable=True)


def record_run(path, design, data, **options):
    with rclab_hw.connect("mock://", design) as board:
        rclab_hw.acquire(board, rclab_hw.load_stimulus(design, data, **options), path)
    return path


@pytest.fixture(scope="module")
def search_result(digits):
    return rclab_hw.search(DESIGN, digits[:800], rounds=30)


def test_search_improves_accuracy_on_test_images(search_result, digits, tmp_path):
    before, after = (
        rclab_hw.train(record_run(tmp_path / name, design, digits[800:]), samples=10).report
        for name, design in (("before", DESIGN), ("after", search_result.design))
    )
    assert after["accuracy"] > before["accuracy"] + 0.01
    assert "scored" not in after
    assert search_result.design.identity == DESIGN.identity
    assert not any(table & 1 for table in search_result.design.tables)


def test_search_data_is_excluded_from_scores(search_result, digits, tmp_path):
    search_result.design.save(tmp_path / "best.json")
    design, images = rclab_hw.load_design(tmp_path / "best.json"), digits[:800]
    seen = ImageRecords.from_images(design, images).is_among(get_searched_images(design))
    assert seen.sum() == search_result.report["images"] == 600
    assert np.bincount(images.labels[seen]) / np.bincount(images.labels) == pytest.approx(
        0.75, abs=0.03
    )
    run = record_run(tmp_path / "run.h5", design, images)
    report = rclab_hw.train(run).report
    assert (report["left_out_as_search_data"], np.sum(report["confusion"])) == (600, 200)
    assert np.sum(rclab_hw.analyze("digits", [run], samples=10).report["confusion"]) == 200

    other = rclab_hw.train(record_run(tmp_path / "other.h5", design, digits[800:1000]), folds=0)
    assert rclab_hw.predict(other, run).report["scored"] == 200
    only_seen = record_run(tmp_path / "seen.h5", design, images[seen])
    assert "search used all" in rclab_hw.train(only_seen).report["caution"]

    again = rclab_hw.search(design, digits[800:900], rounds=0).design
    assert len(get_searched_images(again)["image_digests"]) == 675


def test_loadable_search_uses_one_connection_and_matches_rtl(digits, monkeypatch):
    design = random_network(5, 2, 0.2, samples=3, encoding={"size": 3}, loadable=True)
    opened = []
    monkeypatch.setattr(
        "rclab_hw.device.connection.open_transport",
        lambda url, design: opened.append(url) or open_transport(url, design),
    )
    urls = ["mock://?jitter_ns=0", "rtl://"]
    mock, rtl = (rclab_hw.search(design, digits[:40], device=url, rounds=3) for url in urls)
    assert opened == urls
    assert rtl.report == mock.report | {"source": "rtl"}
    assert rtl.design == mock.design != design


def test_search_rejects_invalid_data_and_devices(digits, monkeypatch):
    with pytest.raises(RclabError, match="no labels"):
        rclab_hw.search(DESIGN, digits.images[:100])
    with pytest.raises(RclabError, match="40 distinct"):
        rclab_hw.search(DESIGN, digits[np.arange(100) % 30])
    monkeypatch.setattr(candidates, "SIMULATED_SCHEMES", ())  # As if mock:// were a chip.
    with pytest.raises(RclabError, match="`loadable=True`"):
        rclab_hw.search(DESIGN.replace(loadable=False), digits[:100])


def test_search_command_tunes_non_loadable_design(rclab, tmp_path, digits_file):
    random_network(16, 2, 0.2, samples=8, encoding={"size": 6}).save(tmp_path / "net.json")
    options = ("--data", digits_file, "--limit", 200, "--rounds", 3, "--figure", "s.svg", "--json")
    report = json.loads(rclab("search", "net.json", "-o", "best.json", *options).stdout)
    assert report["validation_squared_error"] < report["validation_squared_error_before"]
    assert rclab_hw.load_design(tmp_path / "best.json").bias == report["p"]
    assert "bias p" in (tmp_path / "s.svg").read_text()
