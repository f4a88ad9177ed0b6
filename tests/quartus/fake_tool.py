"""A stub of quartus_sh, quartus_pgm or openFPGALoader, by file name, with synthetic reports."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

FIT_SUMMARY = """\
Fitter Status : Successful - Mon Jan 04 10:00:00 2027
Quartus Prime Version : 20.1.1 Build 720 11/11/2020 SJ Lite Edition
Revision Name : rclab
Top-level Entity Name : rclab_top
Family : Cyclone IV E
Device : EP4CE115F29C7
Timing Models : Final
Total logic elements : 2,345 / 114,480 ( 2 % )
    Total combinational functions : 2,100 / 114,480 ( 2 % )
    Dedicated logic registers : 661 / 114,480 ( < 1 % )
Total registers : 661
Total pins : 25 / 529 ( 5 % )
Total virtual pins : 0
Total memory bits : 20,096 / 3,981,312 ( < 1 % )
Embedded Multiplier 9-bit elements : 0 / 532 ( 0 % )
Total PLLs : 1 / 4 ( 25 % )
"""

FIT_REPORT = """\
 11. Fitter Resource Utilization by Entity

; High Junction Temperature ; 85 \N{DEGREE SIGN}C ;
; Total logic elements      ; 2,345 / 114,480 ( 2 % ) ;
; M9Ks                      ; 4 / 432 ( < 1 % )       ;

+---------------------------------------------------------------+
; Fitter Resource Utilization by Entity                         ;
+----------------------------+-------------+------+-------------+
; Compilation Hierarchy Node ; Logic Cells ; M9Ks ; Entity Name ;
+----------------------------+-------------+------+-------------+
; |rclab_top                 ; 2345 (1)    ; 4    ; rclab_top   ;
{rows}+----------------------------+-------------+------+-------------+
Note: For table entries with two numbers listed, the second is that of the entity alone.

"""

TIMING_SUMMARY = """\
------------------------------------------------------------
Timing Analyzer Summary
------------------------------------------------------------

Type  : Slow 1200mV 85C Model Setup 'CLOCK_50'
Slack : 6.012
TNS   : 0.000

Type  : Fast 1200mV 0C Model Hold 'CLOCK_50'
Slack : {slack}
TNS   : 0.000

Type  : Fast 1200mV 0C Model Minimum Pulse Width 'CLOCK_50'
Slack : 9.203
TNS   : 0.000

------------------------------------------------------------
"""


def compile_project(slack="0.140", lost="", cells_each=1):
    script = re.search(r'PRE_FLOW_SCRIPT_FILE "quartus_sh:(.+)"', Path("rclab.qsf").read_text())[1]
    if tclsh := shutil.which("tclsh", path=os.defpath):
        subprocess.run([tclsh, script], check=True)
    design = json.loads(Path("design.json").read_text())
    # Intel documents a wire with `keep` as a cell of its own.
    cells_each += "synthesis keep" in Path("rtl/logic_cell.v").read_text()
    entities = []
    for node, links in enumerate(design["delay_pairs"]):
        entities.append((f"boolean_node:site[{node}].node", 2 * cells_each))
        for link, pairs in enumerate(links):
            line = f"delay_line:site[{node}].link[{link}].used.line"
            entities.append((line, 2 * pairs * cells_each))
            entities.append(("logic_cell:stage[0].inverter", 1))
    rows = "".join(
        f";       |{name}| ; {cells - (name == lost)} (0) ; 0 ; {name.partition(':')[0]} ;\n"
        for name, cells in entities
    )
    for stage in ("Analysis & Synthesis", "Fitter", "Assembler", "Timing Analyzer"):
        print(f"Info: Running Quartus Prime {stage}")
    Path("output_files").mkdir(exist_ok=True)
    for suffix, text in {
        "fit.summary": FIT_SUMMARY,
        "fit.rpt": FIT_REPORT.format(rows=rows),
        "sta.summary": TIMING_SUMMARY.format(slack=slack),
        "sof": "abc",
        "rbf": "raw",
    }.items():
        Path(f"output_files/rclab.{suffix}").write_text(text, "latin-1", newline="\r\n")


if __name__ == "__main__":
    tool = Path(sys.argv[0])
    tool.with_suffix(".arguments").write_text(json.dumps(sys.argv[1:]))
    behaviour = json.loads(tool.with_suffix(".json").read_text())
    if "error" in behaviour:
        print(behaviour["error"], "Error: the tool was unsuccessful. 1 error", sep="\n")
        sys.exit(3)
    if tool.name == "quartus_sh":
        compile_project(**behaviour)
