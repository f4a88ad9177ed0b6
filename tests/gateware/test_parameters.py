"""An impossible set of parameters stops each compiler, with the rule in its message."""

import re
import subprocess

import pytest

from rclab_hw.verilog import GATEWARE_DIR
from tests.gateware.support import MODULES

RTL, VENDOR = GATEWARE_DIR / "rtl", GATEWARE_DIR / "vendor/cyclone_iv"
INCLUDES = [f"-I{VENDOR}", f"-I{RTL}"]


def get_compile_errors(tool, module, name, value):
    source = RTL / f"{module}.v"
    script = (
        f"read_verilog -defer -I{VENDOR} -I{RTL} {source}; "
        f"hierarchy -check -top {module} -chparam {name} {value}"
    )
    command = {
        "iverilog": ["-tnull", *INCLUDES, f"-P{module}.{name}={value}", source],
        "verilator": ["--lint-only", "-Wno-fatal", *INCLUDES, f"-G{name}={value}", source],
        "yosys": ["-qq", "-p", script],
    }[tool]
    result = subprocess.run([tool, *command], capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else ""


@pytest.mark.parametrize("tool", ["iverilog", "verilator", "yosys"])
@pytest.mark.parametrize(
    ("module", "name", "valid", "invalid", "rule"),
    [
        ("ram", "DEPTH", 2, 1, "a_RAM_needs_2_words"),
        ("ring_multiply", "SUM_BITS", 17, 16, "SUM_BITS_must_exceed_BITS"),
        ("ring_slot_mux", "ROW_BITS", 16, 17, "SLICE_BITS_times_SLOTS_must_cover_ROW_BITS"),
    ],
)
def test_parameter_check_rejects_first_invalid_value(tool, module, name, valid, invalid, rule):
    assert not get_compile_errors(tool, module, name, valid)
    assert rule in get_compile_errors(tool, module, name, invalid)


def test_every_parameter_has_comment():
    for source in MODULES.values():
        for line in re.findall(r"^ *parameter .*", source.read_text(), re.MULTILINE):
            assert "//" in line, source.name
