import csv
import re
import shutil
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from rclab_hw import sweep
from rclab_hw.sweep.page import create_app
from tests.sweep.support import (
    PASSWORD,
    serve_page,
    start_sweep_command,
    write_logged_sweep,
    write_sweep,
)

NAME = '=1+1<script>document.title="run"</script>'
ANALYSIS_SOURCE = """
def measure(run):
    k, p, seed = run.design.recipe.k, run.design.recipe.p, run.design.recipe.seed
    values = {"steps": k + p, "accuracy": p * k + seed / 100, "k": k, "fixed": 7}
    values["mixed"] = "none" if seed else p + 1
    return values | {f"extra{number}": number + p for number in range(1, 13)}
"""


@pytest.fixture
def failed_sweep(tmp_path, shared_scheduler):
    file = write_logged_sweep(tmp_path, "fail = [1]")
    file.write_text(file.read_text().replace('"Small"', f"'{NAME}'"))
    sweep.run_sweep(file, tmp_path / "out", scheduler=shared_scheduler)
    return tmp_path / "out"


@pytest.fixture
def grid_sweep(tmp_path, shared_scheduler):
    """A finished sweep of three parameters, whose analysis has results of mixed types."""
    (tmp_path / "own.py").write_text(ANALYSIS_SOURCE)
    rest = "[analyses.own]\nfunction = 'own:measure'\n[[points]]\nk = [2, 3]\np = [0.2, 0.4, 0.6]"
    sweep.run_sweep(
        write_sweep(tmp_path, rest, "seeds = 2"), tmp_path / "out", scheduler=shared_scheduler
    )
    return tmp_path / "out"


def test_serve_command_escapes_markup(failed_sweep, chromium):
    with start_sweep_command("serve", failed_sweep, "--port", 0) as server:
        tab = chromium(re.search(r"http://127.0.0.1:\d+/", server.stdout.readline())[0])
        expect(tab.locator("h1")).to_have_text(NAME)
        expect(tab.locator("#errors summary")).to_have_text(
            "1 × hooks.py, line 16: ValueError: <b>seed 1</b> is invalid"
        )
        expect(tab.locator("#state")).to_contain_text("8 of 9 jobs successful. Ended with 1 failed")
        assert tab.locator("progress").evaluate("bar => bar.position") == pytest.approx(8 / 9)
        assert not re.search(r'(src|href)="(\w+:)?//', tab.content())


def test_page_refreshes_from_database_and_keeps_traceback_expanded(
    tmp_path, shared_scheduler, chromium
):
    def run_sweep(seed_count):
        file = write_logged_sweep(tmp_path, "fail = [1, 2, 3]", f"seeds = {seed_count}")
        sweep.run_sweep(file, tmp_path / "out", scheduler=shared_scheduler)

    run_sweep(seed_count=2)
    with serve_page(tmp_path / "out") as url:
        tab = chromium(url)
        tab.click("#errors summary")
        run_sweep(seed_count=4)
        expect(tab.locator("#errors summary")).to_contain_text("3 ×")
        expect(tab.locator("#errors pre")).to_be_visible()
        sweep.retry(tmp_path / "out")
        expect(tab.locator("#state")).to_contain_text("Stopped:")
        expect(tab.locator("#errors")).to_be_empty()

        shutil.rmtree(tmp_path / "out")
        run_sweep(seed_count=1)
        expect(tab.locator("#state")).to_have_text("3 of 3 jobs successful. Finished.")
        expect(tab.locator("#results")).to_contain_text("logged.ones =")


def test_points_are_sorted_best_first_and_varying_results_are_plotted(grid_sweep, chromium):
    with serve_page(grid_sweep) as url:
        tab = chromium(url)
        first_row = tab.locator("#points tr").nth(1).locator("td")
        expect(first_row).to_contain_text(["3", "0.6", "1", "1.81"])
        plotted_names = [image.get_attribute("alt") for image in tab.locator("img").all()]
        assert plotted_names == [f"own.{name}" for name in ("accuracy", "steps", "mixed")] + [
            f"own.extra{number}" for number in range(1, 13)
        ]
        tab.get_by_role("link", name="own.accuracy").click()
        expect(first_row).to_contain_text(["2", "0.2", "0", "0.4"])
        tab.select_option("[name=y]", "own.mixed")
        expect(tab.locator("img")).to_have_count(1)
        tab.check("[name=log_y]")
        expect(tab.locator("img")).to_have_attribute("src", re.compile("log_y"))
        expect(tab.locator("img")).to_have_js_property("naturalWidth", 600)
        expect(first_row).to_contain_text(["2", "0.2", "0", "0.4"])
        tab.get_by_role("link", name="own.extra12").click()  # The table scrolls to reach it.
        expect(tab.locator("th", has_text="own.extra12")).to_contain_text("▼")
        assert tab.locator("#points-section .scrollable").evaluate("table => table.scrollLeft") > 0


@pytest.mark.parametrize(
    ("width", "scheme"), [(390, "dark"), (1366, "light")], ids=["phone_dark", "desktop_light"]
)
def test_page_fits_viewport_and_uses_preferred_color_scheme(failed_sweep, chromium, width, scheme):
    with serve_page(failed_sweep) as url:
        tab = chromium(url, width, color_scheme=scheme)
        tab.click("#errors summary")
        expect(tab.locator("#points")).to_be_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        corner = Image.open(BytesIO(tab.screenshot())).convert("L").getpixel((2, 2))
        assert (corner < 50) == (scheme == "dark")


def test_page_rejects_writes_and_foreign_hosts(failed_sweep):
    client = create_app(failed_sweep).test_client()
    assert client.get("/").status_code == 200
    assert client.post("/").status_code == 405
    assert client.get("/", headers={"Host": "rebound.invalid"}).status_code == 400
    assert client.get("/plot.png?y=<b>").mimetype == "text/plain"
    assert "<b>" not in client.get("/results?sort=<b>&y=<b>&x=<b>").text


def test_csv_escapes_name_with_formula_prefix(failed_sweep, tmp_path):
    sweep.export(failed_sweep, tmp_path / "results.csv")
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert {row["sweep"] for row in rows} == {f"'{NAME}"}
    assert [row["error"].partition(": Value")[0] for row in rows] == ["", "hooks.py, line 16", ""]


def test_password_appears_in_no_output_page_or_file(tmp_path, rclab, mariadb, shared_scheduler):
    url, file = mariadb(), write_logged_sweep(tmp_path, "fail = [1]")
    options = "-o", "out", "--ledger", url, "--scheduler", shared_scheduler
    result = rclab("--trace", "sweep", "run", file, *options, succeeds=False)
    sweep.export(tmp_path / "out", tmp_path / "out/results.csv", ledger=url)
    page = create_app(tmp_path / "out", url).test_client().get("/").text
    assert "is invalid" in page
    assert PASSWORD not in result.stdout + result.stderr + page
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in files)
