"""A trained model as a core for the user's own FPGA design. docs/export.md is the manual."""

import os
from pathlib import Path

from rclab_hw.codegen import routing, sources
from rclab_hw.codegen.adder_tree import AdderTrees
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.readout.regression.chip import WEIGHT_BITS
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.export import get_export_backend
from rclab_hw.runs import Run
from rclab_hw.runs.model import Model, Report
from rclab_hw.support.directories import replace_directory, validate_output_directory
from rclab_hw.support.files import StrPath, write_json, write_texts
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import option
from rclab_hw.tasks.forecasting.model import ForecastModel
from rclab_hw.workflows import load_model
from rclab_hw.workflows.export import scoring, sheet
from rclab_hw.workflows.export.selection import select_core

MIN_WEIGHT_BITS = 4

_FORMAT_VERSION = 1
_METADATA_FILE = "export.json"


@limit_blas_threads()
def export(
    model: Model | StrPath,
    folder: StrPath,
    *,
    weight_bits: int = WEIGHT_BITS,
    max_error_ratio: float = 1.25,
    tlast: bool = False,
    run: Run | StrPath | None = None,
    board: str | None = None,
    speed_grade: int | None = None,
    seed: int = 1,
    force: bool = False,
    progress: Progress = silent,
) -> Report:
    """Write a ring's forecaster as Verilog, with a testbench, a FuseSoC file and a data sheet.

    Fewer `weight_bits` give a smaller core. The score is the core's own, on the test split of the
    `run` that trained the model, by default at its stored path. With a `board`, the core is
    routed from the placer's `seed` on that board's chip, or on the same in another `speed_grade`.
    A core whose RMSE is over `max_error_ratio` times the model's is rejected with a DesignError.
    `tlast` adds the ports `s_axis_tlast` and `m_axis_tlast`, which a DMA engine needs.
    `folder` must be new or empty; `force` replaces an earlier export's files.

    >>> from pathlib import Path
    >>> report = rclab_hw.export(rclab_hw.train(ring_run), "core", weight_bits=12)
    >>> report["nmse"] < report["baseline_nmse"], Path("core/rtl/rclab_model.v").is_file()
    (True, True)
    """
    model_directory = Path() if isinstance(model, Model) else Path(model).parent
    model, design = _validate_exportable(model if isinstance(model, Model) else load_model(model))
    if not MIN_WEIGHT_BITS <= weight_bits <= WEIGHT_BITS:
        raise UsageError(
            f"{option('weight_bits')} must be from {MIN_WEIGHT_BITS} to {WEIGHT_BITS}, "
            f"not {weight_bits}."
        )
    if not max_error_ratio >= 1:
        raise UsageError(f"{option('max_error_ratio')} must be at least 1, not {max_error_ratio}.")
    target, folder = routing.resolve_board(board, speed_grade, seed), Path(folder)
    validate_output_directory(folder, force)

    with scoring.open_training_run(model, run, model_directory) as training_run:
        selection = select_core(model, design, training_run, weight_bits, max_error_ratio, progress)

    core = selection.core
    trees = AdderTrees.from_core(core)
    report: Report = {"source": "estimate", "folder": os.fspath(folder), "weight_bits": weight_bits}
    report |= {"tlast": tlast}
    report |= {"latency_cycles": trees.latency_cycles, "washout": model.washout}
    report |= {"cells": trees.estimate_cells(core), "multipliers": 0} | selection.score
    report |= sheet.describe_core(selection, model)

    if target:
        routing.validate_cell_count(target, report["cells"])
    with replace_directory(folder, [_METADATA_FILE, routing.OUTPUT_PATTERN]) as staging:
        write_texts(staging, sources.generate_files(core, trees, tlast))
        metadata = sheet.build_metadata(selection, report)
        write_json(staging / _METADATA_FILE, metadata, _FORMAT_VERSION, force=False)
        write_texts(staging, {"datasheet.md": sheet.format_datasheet(selection, model, report)})
        if target:
            report |= routing.route_core(target.chip, core, tlast, staging, seed, progress)
            write_texts(staging, {"datasheet.md": sheet.format_datasheet(selection, model, report)})
    return report


def _validate_exportable(model: Model) -> tuple[ForecastModel, RingDesign]:
    if not model.design.is_exact:
        raise DesignError(
            f"A model of kind '{model.design.kind}' cannot be exported: a new compile changes the "
            "delays that it was trained on.\nUse the build that recorded its run, or train a ring."
        )
    ring = get_export_backend(model.design).convert_to_ring(model.design)
    if not isinstance(model, ForecastModel):
        raise DesignError(
            f"A model of {model.task} cannot be exported: it makes one prediction per record, "
            "and a core makes one per sample.\nTrain on a series, with a target for each step."
        )
    return model, ring
