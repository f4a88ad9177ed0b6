"""A board can come from outside the package."""

import shutil
from dataclasses import replace

import pytest

import rclab_hw
from rclab_hw import boards
from rclab_hw.boards.board import TOOLCHAINS, Pin, Program, Toolchain
from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.bring_up.doctor import diagnose
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.verilog import Resources

DESIGN = random_network(8)


class Copier(Toolchain):
    """Its bitstream is the list of pins."""

    name = "copier"
    output_files = ("toy.bit",)

    def list_programs(self):
        yield Program("copier", None, "Buy one.")

    def generate_project_files(self, design, settings):
        return {"pins.txt": " ".join(pin.ball for pin in self.board.pins.values())}

    def format_compile_instructions(self, directory):
        return "copy it"

    def compile(self, design, settings, directory, progress):
        return {"bitstream": str(shutil.copy(directory / "pins.txt", directory / "toy.bit"))}

    def flash(self, design, directory, cable):
        return {"loaded": (directory / "toy.bit").read_text(), "nodes": design.nodes}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setattr(boards.BOARDS, "_entries", dict(boards.BOARDS._entries))
    monkeypatch.setitem(TOOLCHAINS._entries, "copier", Copier)
    (directory := tmp_path / "toy").mkdir()
    (directory / "board_clock.v").write_text("// the toy's own\n")
    board = replace(
        DE2_115,
        title="Toy",
        capacity=Resources(cells=5_000, ram_blocks=40),
        ram_widths={64: 4},
        pins={"CLOCK": Pin("A1"), "KEY_N": Pin("B2")},
        gateware=[directory],
        toolchain="copier",
    )
    boards.BOARDS.add("toy", board)


def test_external_board_supports_build_flash_and_doctor(toy, tmp_path):
    DESIGN.replace(samples=128).save(tmp_path / "net.json")
    report = rclab_hw.build(tmp_path / "net.json", project := tmp_path / "project", board="toy")
    # Two blocks side by side: one tier for the input and four for the records. The link has two.
    assert DESIGN.words <= 32 and report["ram_blocks"] == 2 * (1 + 4) + 2
    assert (project / "rtl/board_clock.v").read_text() == "// the toy's own\n"
    assert boards.flash(project) == {"loaded": "A1 B2", "nodes": 8}
    assert diagnose(board="toy").findings[0].text == "Buy one."
    with pytest.raises(DesignError, match="the Toy has 5,000"):
        rclab_hw.build(random_network(64), tmp_path / "large", board="toy")


def test_unknown_board_error_lists_boards(tmp_path):
    with pytest.raises(UsageError, match="boards are de2-115"):
        rclab_hw.build(DESIGN, tmp_path, board="de2")
