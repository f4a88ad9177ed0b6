"""Stubs for Quartus and the programmers, which write the real tools' report formats."""

import json
import sys
from pathlib import Path

import pytest

FAKE_TOOL = Path(__file__).with_name("fake_tool.py")


class Tools:
    """A PATH that contains only what a test installs."""

    def __init__(self, directory):
        self.directory = directory

    def install(self, name, **behaviour):
        script = self.directory / name
        script.write_text(f"#!{sys.executable}\n{FAKE_TOOL.read_text()}")
        script.chmod(0o755)
        script.with_suffix(".json").write_text(json.dumps(behaviour))

    def get_arguments(self, name):
        """What the tool was last called with, or None."""
        record = self.directory / f"{name}.arguments"
        return json.loads(record.read_text()) if record.exists() else None


@pytest.fixture
def tools(tmp_path, monkeypatch):
    (directory := tmp_path / "quartus" / "bin").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(directory))
    monkeypatch.delenv("QUARTUS_ROOTDIR", raising=False)
    return Tools(directory)
