"""The wheel holds all that the product reads at run time."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = {"rclab_hw": "rclab_hw", "gui/rclab_gui": "rclab_gui", "gateware": "rclab_gateware"}


def test_wheel_contains_every_source_file(tmp_path):
    copy = tmp_path / "source"
    expected = set()
    for directory, package in PACKAGES.items():
        shutil.copytree(
            ROOT / directory, copy / directory, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
        files = filter(Path.is_file, (copy / directory).rglob("*"))
        expected |= {f"{package}/{file.relative_to(copy / directory).as_posix()}" for file in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=copy, check=True, capture_output=True)
    (wheel,) = copy.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info" not in name} == expected
