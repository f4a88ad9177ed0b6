"""Statuses, error groups, rankings and plots on the status page, in Chromium."""

import csv
import re
import textwrap
from collections import Counter

import pytest
from playwright.sync_api import expect

from rclab_hw import sweep
from rclab_hw.sweep.job_queue import JobQueue
from rclab_hw.sweep.jobs import Job, Outcome, Stage
from rclab_hw.sweep.output_directory import open_database
from tests.sweep.support import (
    read_calls,
    serve_page,
    start_sweep_command,
    wait_until,
    write_logged_sweep,
    write_sweep,
)

ANALYSIS_HEADER = """from rclab_hw.errors import DataError
def measure(run):
    k, p, seed = run.design.recipe.k, run.design.recipe.p, run.design.recipe.seed
"""
TWO_METRICS = "return {'mse': k + p + seed / 10, 'gain': k * p + seed}"
READ_PIXELS = """image => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 600, height: 400 });
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL();
}"""
GRID = "k = [2, 3]\np = [0.2, 0.4]"


@pytest.fixture
def run_analysis(tmp_path, shared_scheduler):
    """A function that sweeps an analysis whose `body` starts at line 4 of own.py."""

    def run_sweep(body, points="", seed_count=1, database_url=None):
        source = ANALYSIS_HEADER + textwrap.indent(textwrap.dedent(body).strip(), "    ")
        (tmp_path / "own.py").write_text(source)
        tables = f"[analyses.own]\nfunction = 'own:measure'\n[[points]]\n{points}"
        file = write_sweep(tmp_path, tables, f"seeds = {seed_count}\nattempts = 1")
        sweep.run_sweep(file, tmp_path / "out", scheduler=shared_scheduler, ledger=database_url)
        return tmp_path / "out"

    return run_sweep


def read_table(table):
    """Return the rows of an HTML table as dicts, by column heading."""
    expect(table).to_be_visible()
    script = "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    headings, *rows = table.evaluate(script)
    names = [heading.strip(" \n▲▼") for heading in headings]
    return [dict(zip(names, row, strict=True)) for row in rows]


def wait_for_plots(tab, plot_count):
    expect(tab.locator("img")).to_have_count(plot_count)
    for image in tab.locator("img").all():
        image.evaluate("image => image.scrollIntoView()")
        expect(image).to_have_js_property("naturalWidth", 600)


def test_reports_list_open_points_after_coordinator_is_killed(
    tmp_path, shared_scheduler, database_url, chromium
):
    file, output_directory = write_logged_sweep(tmp_path, "gate_from = 0"), tmp_path / "out"
    options = [
        "--scheduler",
        shared_scheduler,
        *(["--ledger", database_url] if database_url else []),
    ]
    try:
        with start_sweep_command("run", file, "-o", output_directory, *options) as coordinator:
            wait_until(lambda: read_calls(tmp_path))
            with serve_page(output_directory, database_url) as url:
                tab = chromium(url)
                expect(tab.locator("#points")).to_contain_text("running")
                coordinator.kill()
                coordinator.wait()
                expect(tab.locator("#state")).to_contain_text("Stopped")
                expect(tab.locator("#points")).not_to_contain_text("running")
                assert [row["status"] for row in read_table(tab.locator("#points"))] == ["open"] * 3
    finally:
        (tmp_path / "gate").touch()
    sweep.export(output_directory, tmp_path / "results.csv", ledger=database_url)
    rows = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    assert [row["status"] for row in rows] == ["open"] * 3
    assert sweep.status(output_directory, ledger=database_url)["jobs"]["running"] == 0


def test_errors_are_grouped_by_type_and_line_and_every_point_is_listed(
    run_analysis, database_url, chromium
):
    body = """
        if seed < 17: raise ValueError(f"no {'abcdefghijklmnopq'[seed]}")
        if seed < 19: raise (KeyError if seed == 17 else DataError)("no a")
        if seed < 20: raise ValueError("no a")
        return {"mse": seed}
    """
    output_directory = run_analysis(body, seed_count=22, database_url=database_url)
    groups = sweep.status(output_directory, ledger=database_url)["error_groups"]
    assert [(group["count"], group.get("origin")) for group in groups] == [
        (17, "own.py, line 4: ValueError"),
        (1, "own.py, line 5: KeyError"),
        (1, "own.py, line 5: DataError"),
        (1, "own.py, line 6: ValueError"),
    ]
    with serve_page(output_directory, database_url) as url:
        tab = chromium(url)
        group = tab.locator("#errors details").first
        summary = group.locator("summary")
        expect(summary).to_have_text("17 × own.py, line 4: ValueError (17 different messages)")
        summary.click()
        rows = read_table(group.locator("table"))
        group.get_by_role("link", name="Next").click()
        expect(group.locator("nav")).to_contain_text("16 to 17 of 17")
        rows += read_table(group.locator("table"))
        assert [(row["point"], row["message"]) for row in rows] == [
            (f"seed = {seed}", f"own.py, line 4: ValueError: no {letter}")
            for seed, letter in enumerate("abcdefghijklmnopq")
        ]

        points, navigation = tab.locator("#points"), tab.locator("#points-section nav")
        tab.select_option("[name=status]", "error")
        expect(navigation).to_contain_text("1 to 15 of 20")
        rows = read_table(points)
        navigation.get_by_role("link", name="Last").click()
        expect(navigation).to_contain_text("16 to 20 of 20")
        rows += read_table(points)
        assert [int(row["seed"]) for row in rows] == list(range(20))
        assert rows[1]["error"] == "own.py, line 4: ValueError: no b"
        tab.select_option("[name=status]", "successful")
        expect(points.locator("tr")).to_have_count(3)
        assert [row["seed"] for row in read_table(points)] == ["20", "21"]


def test_status_command_lists_the_points_of_an_error_group(run_analysis, rclab):
    output_directory = run_analysis("raise ValueError(f'no {seed}')", seed_count=3)
    output = " ".join(rclab("sweep", "status", output_directory).stdout.split())
    assert "3 × own.py, line 4: ValueError" in output
    assert re.findall(r"seed=(\d) .*?no (\d)", output) == [("0", "0"), ("1", "1"), ("2", "2")]


def test_errors_stored_by_earlier_releases_are_grouped(tmp_path):
    errors = [
        "own.py, line 4: ValueError: no a\nTraceback",
        "own.py, line 4: ValueError: no b\nTraceback",
        "Only 3 rows.",
        "Only 14 rows.",
        "own.py, line 5: ValueError: no a\nTraceback",
    ]
    outcomes = {f"r{index}": Outcome("w", 1, 2, error=text) for index, text in enumerate(errors)}
    with open_database(tmp_path, create=True) as database:
        queue = JobQueue(database, "plan", "directory")
        queue.register_plan(
            "Old", "mock", [Job(key, Stage.RESERVOIR, None, "", "{}", 0) for key in outcomes]
        )
        queue.claim_jobs(Stage.RESERVOIR, len(outcomes))
        queue.finish_jobs(outcomes, 1)
    assert [group["count"] for group in sweep.status(tmp_path)["error_groups"]] == [2, 2, 1]


def test_settings_are_ranked_by_the_median_over_seeds(run_analysis, database_url, chromium):
    body = """
        mse = {0.2: [1, 8, 9], 0.3: [4, 2, 3], 0.4: [5, 6, 7], 0.5: [0.5]}[p][seed]
        return {"p": run.design.bias, "percent": 100 * p, "mse": mse}
    """
    output_directory = run_analysis(body, "p = [0.2, 0.3, 0.4, 0.5]", 3, database_url)
    with serve_page(output_directory, database_url) as url:
        tab = chromium(url)
        expect(tab.locator("img").first).to_have_attribute("alt", "own.mse")
        assert [list(row.values()) for row in read_table(tab.locator("#ranking"))] == [
            ["0.3", "3", "2.5 to 3.5", "2 to 4", "3"],
            ["0.4", "6", "5.5 to 6.5", "5 to 7", "3"],
            ["0.2", "8", "4.5 to 8.5", "1 to 9", "3"],
            ["0.5", "0.5", "", "", "1 of 3"],
        ]
        assert [row["own.mse"] for row in read_table(tab.locator("#points"))[:2]] == ["0.5", "1"]
        tab.get_by_role("link", name="median").click()
        expect(tab.locator("#ranking td").first).to_have_text("0.2")
        tab.select_option("[name=rank]", "own.percent")
        expect(tab.locator("#ranking td").first).to_have_text("0.4")


def test_text_results_are_listed(run_analysis, chromium):
    body = """
        warning = {"warning": "<b>slow</b>"} if seed == 1 else {}
        return {"regime": "chaotic" if seed else "frozen", "unit": "mV", "curve": [seed]} | warning
    """
    with serve_page(run_analysis(body, seed_count=3)) as url:
        tab = chromium(url)
        expect(tab.locator("#results")).to_contain_text("own.unit = mV")
        rows = read_table(tab.locator("#points"))
        assert [row["own.regime"] for row in rows] == ["frozen", "chaotic", "chaotic"]
        assert [row["own.warning"] for row in rows] == ["", "<b>slow</b>", ""]
        expect(tab.locator("#results")).to_contain_text("also writes own.curve")
        expect(tab.locator("#results")).not_to_contain_text("yet")


def test_sorting_and_filtering_do_not_reload_plot(run_analysis, chromium):
    with serve_page(run_analysis(TWO_METRICS, GRID)) as url:
        tab = chromium(url)
        wait_for_plots(tab, 2)
        requests = Counter()
        tab.on("request", lambda request: requests.update([request.resource_type]))
        tab.get_by_role("link", name="own.gain").click()
        expect(tab.locator("th", has_text="own.gain")).to_contain_text("▼")
        wait_for_plots(tab, 2)
        assert requests["image"] == 0
        tab.select_option("[name=status]", "error")
        expect(tab.locator("#points tr")).to_have_count(1)
        wait_for_plots(tab, 2)
        assert requests["image"] == 0 < requests["fetch"]


def test_plot_stays_visible_until_its_replacement_has_loaded(run_analysis, chromium):
    with serve_page(run_analysis(TWO_METRICS, GRID)) as url:
        tab = chromium(url)
        wait_for_plots(tab, 2)
        image = tab.get_by_alt_text("own.mse")
        pixels_before = image.evaluate(READ_PIXELS)
        pending_routes = []
        tab.route("**/plot.png?*", lambda route: pending_routes.append(route))
        run_analysis(TWO_METRICS, GRID, seed_count=2)
        wait_until(lambda: tab.title() and pending_routes)  # Any call lets Playwright dispatch.
        expect(image).to_have_js_property("naturalWidth", 600)
        assert image.evaluate(READ_PIXELS) == pixels_before
        tab.unroute("**/plot.png?*")
        wait_until(lambda: image.evaluate(READ_PIXELS) != pixels_before)


def test_plot_menu_keeps_focus_across_arrow_keys_and_refreshes(run_analysis, chromium):
    with serve_page(run_analysis(TWO_METRICS, GRID)) as url:
        tab = chromium(url)
        menu = tab.locator("[name=y]")
        menu.focus()
        for expected in ("own.mse", "own.gain"):
            tab.keyboard.press("ArrowDown")
            expect(tab.locator("img")).to_have_count(1)
            expect(menu).to_be_focused()
            expect(tab.locator("img")).to_have_attribute("alt", expected)
        run_analysis(TWO_METRICS, GRID, seed_count=2)
        expect(tab.locator("#points tr")).to_have_count(9)
        expect(menu).to_be_focused()
        expect(menu).to_have_value("own.gain")


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_page_does_not_scroll_horizontally_at_360_px(run_analysis, chromium, color_scheme):
    body = """
        if seed: raise ValueError("x" * 150)
        return {"mse_" + "y" * 80: k + p, "unit": "z" * 150, "gain": 7}
    """
    with serve_page(run_analysis(body, GRID, seed_count=2)) as url:
        tab = chromium(url, 360, color_scheme=color_scheme)
        tab.click("#errors summary")
        tab.click("#constants summary")
        wait_for_plots(tab, 1)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
