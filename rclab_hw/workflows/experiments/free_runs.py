"""Closed-loop forecasts of Lorenz-63 and Mackey-Glass by a ring with the smooth activation.

The design and the readout are selected by free runs on the training split, with the bit-exact
model. Every scored run uses a device, which closes the loop on chip.
"""

from statistics import median

import numpy as np

from rclab_hw.device.connection import connect
from rclab_hw.errors import UsageError
from rclab_hw.reservoirs.capabilities import search_design
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.runs.model import Report
from rclab_hw.runs.options import LoadOptions
from rclab_hw.support.progress import Progress
from rclab_hw.support.wording import option
from rclab_hw.tasks.benchmarks import LORENZ_STEPS_PER_LYAPUNOV_TIME
from rclab_hw.tasks.built_in import BUILT_IN
from rclab_hw.tasks.forecasting.free_run.scores import GroundTruth, select_start_steps
from rclab_hw.tasks.forecasting.free_run.trials import FREE_RUN_COUNT
from rclab_hw.tasks.forecasting.task import create_series_objective, preprocess_series_data
from rclab_hw.tasks.forecasting.training import fit_model
from rclab_hw.workflows.experiments.options import FreeRunOptions

_WARMUP_STEPS = 500
_DEFAULT_SEEDS = range(5)


def run_lorenz(options: FreeRunOptions, progress: Progress) -> Report:
    """Train on 6,000 steps of 0.02, and score free runs of 800 steps in the next 4,000."""
    report = _run_trials("lorenz", 800, options, progress)
    lyapunov_times = report["valid_steps"] / LORENZ_STEPS_PER_LYAPUNOV_TIME
    return {"task": "lorenz", "valid_lyapunov_times": lyapunov_times} | report


def run_mackey_glass(options: FreeRunOptions, progress: Progress) -> Report:
    """Score free runs of 84 steps, on the series and split of the `mackey-glass` experiment."""
    return {"task": "mackey-glass-free"} | _run_trials("mackey-glass", 84, options, progress)


def _run_trials(
    dataset_name: str, step_count: int, options: FreeRunOptions, progress: Progress
) -> Report:
    """Return the median of each metric over the seeds, for free runs of `step_count` steps."""
    if options.controls:
        raise UsageError(f"{option('controls')} does not apply to free runs. Remove it.")
    seeds = list(options.seeds or _DEFAULT_SEEDS)
    trials = []
    for index, seed in enumerate(seeds):
        progress(f"Running {dataset_name} in closed loop", index, len(seeds))
        trials.append(_run_trial(dataset_name, step_count, options, seed))
    report = {
        "source": trials[0]["source"],
        "preset": options.preset,
        "activation": "smooth",
        "nodes": options.nodes,
        "seeds": seeds,
    }
    for key in trials[0]:
        if key not in ("source", "r", "v"):
            report[key] = median(trial[key] for trial in trials)
    per_seed_keys = ("valid_steps", "free_run_nrmse", "r", "v")
    return report | {"by_seed": {key: [trial[key] for trial in trials] for key in per_seed_keys}}


def _run_trial(dataset_name: str, step_count: int, options: FreeRunOptions, seed: int) -> Report:
    dataset = BUILT_IN[dataset_name]
    columns = dataset.make()
    initial_design = preset_design(
        options.preset, nodes=options.nodes, inputs=len(columns), activation="smooth", seed=seed
    )
    series = preprocess_series_data(initial_design, columns, LoadOptions(**dataset.options))
    objective = create_series_objective(initial_design, series, step_count)
    design = search_design(initial_design, objective, seed=seed).design
    assert isinstance(design, RingDesign)
    train_steps = series.preprocessor.split.train_steps
    states = design.modelled_states(series.inputs[:train_steps])
    model = fit_model(design, series, states, direct=False, free_run=step_count)

    test_steps = range(train_steps, len(series.inputs))
    starts, step_count = select_start_steps(
        series, test_steps, _WARMUP_STEPS, step_count, FREE_RUN_COUNT
    )
    forecasts = []
    with connect(options.device, design) as device:
        for start in starts:
            warmup = model.preprocessor.preprocess_arrays(
                series.observed[start - _WARMUP_STEPS : start]
            )
            forecasts.append(model.run_free(device, warmup, step_count).future)
    ground_truth = GroundTruth.from_series(series, starts, step_count)
    report = {"source": device.source, "r": design.r, "v": design.v}
    return report | ground_truth.build_report(ground_truth.compute_errors(np.array(forecasts)))
