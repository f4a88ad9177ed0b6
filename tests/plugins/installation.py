"""Installs the example plug-in as a distribution with entry points."""

import os
from pathlib import Path

PLUGIN_PATH = Path(__file__).with_name("example_plugin.py")
ENTRY_POINTS = """
[rclab.kinds]
delay = tests.plugins.example_plugin:BACKEND
[rclab.readouts]
tsvd = tests.plugins.example_plugin:TruncatedSvdReadout
"""


def install_plugin(site_directory, monkeypatch):
    """Make the plug-in visible to subprocesses, which do not inherit `Registry.add`."""
    metadata_directory = site_directory / "example_plugin-1.0.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: example-plugin\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(ENTRY_POINTS)
    for directory in (site_directory, PLUGIN_PATH.parents[2]):
        monkeypatch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
