"""Design format 3, in which `searched` has fields that earlier releases reject."""

import json
from pathlib import Path

import rclab_hw

STORED_PATH = Path(__file__).parents[1] / "stored" / "3" / "searched-ring.json"


def test_searched_design_of_format_3_round_trips(tmp_path):
    design = rclab_hw.load_design(STORED_PATH)
    design.save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads(STORED_PATH.read_text())
    assert design.searched["excerpts"]
    assert design.identity == design.replace(searched=None).identity
