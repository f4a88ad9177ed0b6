"""The ports of an exported core, as a user's design and tools see them."""

import json
import re
import subprocess

import pytest

import rclab_hw
from tests.export.support import WAVE, run_testbench, train_model

DEFAULT_PORTS = {"clk", "rst"} | {
    f"{side}_axis_{signal}" for side in "sm" for signal in ("tdata", "tvalid", "tready")
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_model(tmp_path_factory.mktemp("run") / "run.h5", WAVE, direct=False)


def read_top_module(directory, preceding_files=""):
    script = f"read_verilog {preceding_files} rtl/rclab_model.v; proc; write_json top.json"
    subprocess.run(["yosys", "-qq", "-p", script], cwd=directory, check=True)
    return json.loads((directory / "top.json").read_text())["modules"]["rclab_model"]


def test_default_ports_and_reset_polarity(model, tmp_path):
    rclab_hw.export(model, tmp_path)
    module = read_top_module(tmp_path)
    assert set(module["ports"]) == DEFAULT_PORTS
    attributes = module["netnames"]["rst"]["attributes"]
    assert attributes["X_INTERFACE_PARAMETER"] == "POLARITY ACTIVE_HIGH"


def test_tlast_option_adds_ports(model, tmp_path):
    rclab_hw.export(model, tmp_path, tlast=True)
    ports = set(read_top_module(tmp_path)["ports"])
    assert ports == DEFAULT_PORTS | {"s_axis_tlast", "m_axis_tlast"}
    assert json.loads((tmp_path / "export.json").read_text())["tlast"] is True
    assert "PASS" in run_testbench(tmp_path).stdout


def test_tlast_macro_does_not_leak_into_another_core(model, tmp_path):
    rclab_hw.export(model, tmp_path / "first", tlast=True)
    rclab_hw.export(model, tmp_path / "second")
    path = tmp_path / "first/rtl/rclab_model.v"
    path.write_text(re.sub(r"module rclab_model\b", "module renamed", path.read_text()))
    module = read_top_module(tmp_path / "second", "../first/rtl/rclab_model.v")
    assert set(module["ports"]) == DEFAULT_PORTS
