"""The manual's examples run, and its links resolve."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
} | {script.name: script.read_text("utf-8") for script in ROOT.glob("docs/examples/*.py")}


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_python_examples_run(name, tmp_path):
    (tmp_path / "example.py").write_text(EXAMPLES[name], "utf-8")
    result = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_image_commands_run(rclab, tmp_path, digits_file):
    page = (ROOT / "docs/images.md").read_text("utf-8")
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M))
    for command in re.findall(r"^rclab (.*)", blocks, re.M):
        rclab(*(digits_file if word == "my-images" else word for word in command.split()))
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 301


def test_api_reference_matches_the_docstrings():
    script = runpy.run_path(str(ROOT / "scripts/api-reference.py"))
    hint = "docs/api.md is stale. Regenerate it: python scripts/api-reference.py"
    assert script["PAGE"].read_text("utf-8") == script["format_page"](), hint


def list_anchors(page):
    """Returns the anchors that GitHub gives the page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)
