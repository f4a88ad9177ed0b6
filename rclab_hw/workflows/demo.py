"""An end-to-end demo that requires no board, network access or data file."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from rclab_hw import workflows
from rclab_hw.analysis.rasters import draw_confusion, draw_raster
from rclab_hw.arrays import unpack_bits
from rclab_hw.device.connection import connect
from rclab_hw.readout.classification.scores import Confusion
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.runs import open_run
from rclab_hw.runs.acquisition import acquire
from rclab_hw.runs.model import Report
from rclab_hw.support import figures
from rclab_hw.support.directories import replace_directory
from rclab_hw.support.files import StrPath, validate_output_path
from rclab_hw.support.progress import Progress, silent
from rclab_hw.tasks.images import sample_digits

_FILES = {"design": "design.json", "run": "run.h5", "model": "model.h5", "figure": "demo.png"}
_SHOWN_SAMPLES = 60


def run_demo(
    out: StrPath | None = None, *, force: bool = False, progress: Progress = silent
) -> Report:
    """Classify scikit-learn's digits on the simulated board, and keep every file in `out`."""
    candidate_paths = (Path("rclab-demo" if n == 1 else f"rclab-demo-{n}") for n in count(1))
    directory = Path(out) if out else next(path for path in candidate_paths if not path.exists())
    paths = {name: directory / file for name, file in _FILES.items()}
    for path in paths.values():
        validate_output_path(path, force)

    with replace_directory(directory, list(_FILES.values())) as staging:
        report = _run_demo({name: staging / file for name, file in _FILES.items()}, progress)
    return report | {name: str(path) for name, path in paths.items()}


def _run_demo(paths: Mapping[str, Path], progress: Progress) -> Report:
    design, digits = random_network(), sample_digits()
    design.save(paths["design"])
    with connect("mock://", design) as device:
        stimulus = workflows.load_stimulus(design, digits)
        stimulus = replace(stimulus, notes={**stimulus.notes, "data": "scikit-learn digits"})
        acquire(device, stimulus, paths["run"], progress=progress)
    model = workflows.train(paths["run"], progress=progress)
    model.save(paths["model"])

    report = model.report
    figure = figures.create_figure(report["source"], 11, 4)
    image_axes, raster_axes, confusion_axes = figure.subplots(1, 3, width_ratios=(1, 3.2, 2.2))
    image_axes.imshow(digits.images[0], "Greys")
    image_axes.set(title="Input", xticks=[], yticks=[])
    with open_run(paths["run"]) as run:
        draw_raster(raster_axes, unpack_bits(run.states[0, :_SHOWN_SAMPLES], design.nodes))
    raster_axes.set_title("Network response")
    confusion_matrix = Confusion(np.array(report["classes"]), np.array(report["confusion"]))
    draw_confusion(confusion_axes, confusion_matrix)
    confusion_axes.set_title(
        f"{report['accuracy']:.1%} accuracy (linear baseline: {report['baseline_accuracy']:.1%})"
    )
    figures.save_figure(figure, paths["figure"])
    return report
