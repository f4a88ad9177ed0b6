"""Mapping a build to Cyclone IV E cells with Yosys: a count that needs no Quartus."""

import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.boards.programs import read_tool_json, read_tool_output
from rclab_hw.errors import ToolError
from rclab_hw.reservoirs.base import Design
from rclab_hw.verilog import TOP_MODULE, LinkSettings, generate_headers

_SCRIPT = """
read_verilog -sv -lib -DNO_CLEARBOX +/intel/common/altpll_bb.v
read_verilog -defer -I. {sources}
synth_intel -family cycloneive -top {top} -run :check
tee -q -o all.json stat -json
tee -q -o kept.txt select -count t:cycloneive_lcell_comb r:dont_touch=on %i
"""


@dataclass(frozen=True)
class Synthesis:
    """The cell counts from Yosys, which uses neither carry chains nor multipliers here."""

    tables: int
    registers: int
    ram_blocks: int
    kept_cells: int
    """The LUTs, among `tables`, that are nodes and delay cells."""

    @property
    def max_cells(self) -> int:
        """The logic cells needed if no register is packed with a LUT."""
        return self.tables + self.registers


def synthesise(design: Design, settings: LinkSettings | None = None) -> Synthesis:
    """Run Yosys on the whole top level."""
    if not shutil.which("yosys"):
        raise ToolError("Yosys is not on PATH. Install it (apt install yosys).")
    with TemporaryDirectory(prefix="rclab-yosys-") as temporary_directory:
        directory = Path(temporary_directory)
        for name, text in generate_headers(design, settings or LinkSettings()).items():
            (directory / name).write_text(text)
        copied_sources = [
            Path(shutil.copy(source, directory)) for source in DE2_115.list_sources(design)
        ]
        names = [copy.name for copy in copied_sources if copy.suffix == ".v"]
        (directory / "map.ys").write_text(_SCRIPT.format(sources=" ".join(names), top=TOP_MODULE))
        result = subprocess.run(
            ["yosys", "-qq", "map.ys"], cwd=directory, capture_output=True, text=True
        )
        if result.returncode:
            raise ToolError(f"Yosys failed: {result.stderr.strip()[-300:]}")
        cell_counts = Counter(read_tool_json(directory / "all.json")["design"]["num_cells_by_type"])
        preserved_cell_count = int(read_tool_output(directory / "kept.txt", b"objects.").split()[0])
    return Synthesis(
        # Yosys leaves a few inverters and multiplexers unmapped.
        tables=cell_counts["cycloneive_lcell_comb"] + cell_counts["$not"] + cell_counts["$mux"],
        registers=cell_counts["dffeas"],
        ram_blocks=cell_counts["altsyncram"],
        kept_cells=preserved_cell_count,
    )
