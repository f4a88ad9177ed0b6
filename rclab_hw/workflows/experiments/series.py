"""The ring paper's experiments, NARMA10 and parity, on a ring or a Boolean network.

As in the paper, the ring is selected and its readout fitted offline, with the bit-exact model.
The test split then runs through a device, and the on-chip readout's predictions are scored.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median

from rclab_hw.data.series import SeriesData
from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.series import Series
from rclab_hw.readout.regression.scores import count_symbol_errors
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.reservoirs.boolean.series.lanes import DEFAULT_NODES, series_network
from rclab_hw.reservoirs.capabilities import search_design
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.runs.model import Report
from rclab_hw.runs.options import LoadOptions
from rclab_hw.support.progress import Progress
from rclab_hw.support.rows import Rows, iterate_slices
from rclab_hw.support.wording import option
from rclab_hw.tasks import benchmarks
from rclab_hw.tasks.built_in import BUILT_IN
from rclab_hw.tasks.forecasting.scoring import Scorer
from rclab_hw.tasks.forecasting.task import create_series_objective, preprocess_series_data
from rclab_hw.tasks.forecasting.training import fit_model
from rclab_hw.workflows.experiments.controls import score_ring_without_recurrence
from rclab_hw.workflows.experiments.options import (
    BOOLEAN_SERIES_PRESET,
    ChannelOptions,
    ExperimentOptions,
    ParityOptions,
    SantaFeOptions,
)

CHANNEL_TRAINING_SYMBOLS = 6000
PAPER_SER = {16: 0.0345, 20: 0.0095, 24: 0.007, 28: 0.0042}
PAPER_METRICS = {
    ("santafe", 48): {"paper_nmse": 0.148},
    ("santafe", 200): {"paper_nmse": 0.079},
    ("mackey-glass", 300): {"paper_nmse": 0.010, "paper_rmse": 10**-1.74, "paper_mae": 0.00198},
}

_SANTA_FE_SAMPLES = 4000
_PAPER_CHANNEL_NODES = 27
_METRIC_PREFIXES = ("", "baseline_", "nonlinear_baseline_")
_SYMBOLS_BY_TARGET = {"sent": benchmarks.SYMBOLS, "parity": (0.0, 1.0)}
"""The alphabets of the targets that also get a symbol error rate."""


@dataclass(frozen=True)
class _Problem:
    name: str
    default_ring_nodes: int
    create_data: Callable[[int], SeriesData]
    """Takes the seed."""
    load_options: LoadOptions


@dataclass(frozen=True)
class _Trials:
    """One trial of `problem` per seed."""

    problem: _Problem
    options: ExperimentOptions
    progress: Progress

    @property
    def is_ring(self) -> bool:
        return self.options.preset != BOOLEAN_SERIES_PRESET

    @property
    def seeds(self) -> list[int]:
        return list(self.options.seeds or range(10 if self.is_ring else 5))

    @property
    def node_count(self) -> int:
        if self.options.nodes is not None:
            return self.options.nodes
        return self.problem.default_ring_nodes if self.is_ring else DEFAULT_NODES

    def run(self) -> Report:
        """Return the median of each metric over the seeds."""
        trials = list(self._run_on_rings() if self.is_ring else self._run_on_boolean_networks())
        report = {
            "task": self.problem.name,
            "source": trials[0]["source"],
            "preset": self.options.preset,
            "nodes": self.node_count,
            "seeds": self.seeds,
            "scored_steps": trials[0]["scored_steps"],
        }
        searched_keys = ("r", "v") if self.is_ring else ("taps", "gated")
        excluded_keys = {*searched_keys, *report, "verdict", "caution"}
        for key in trials[0]:
            if key not in excluded_keys:
                report[key] = median(trial[key] for trial in trials)
        if self.is_ring:
            report |= PAPER_METRICS.get((self.problem.name, self.node_count), {})
        by_seed = {key: [trial[key] for trial in trials] for key in ("nmse", *searched_keys)}
        return report | {"by_seed": by_seed}

    def _iterate_seeds(self) -> Iterator[int]:
        for index, seed in enumerate(self.seeds):
            self.progress(f"Running {self.problem.name}", index, len(self.seeds))
            yield seed

    def _load_series(self, design: SeriesDesign, seed: int) -> Series:
        return preprocess_series_data(
            design, self.problem.create_data(seed), self.problem.load_options
        )

    def _run_on_rings(self) -> Iterator[Report]:
        """One loadable bitstream is used for all seeds."""
        create_ring = partial(
            preset_design, self.options.preset, nodes=self.node_count, loadable=True
        )
        with connect(self.options.device, create_ring()) as device:
            for seed in self._iterate_seeds():
                initial_design = create_ring(seed=seed)
                series = self._load_series(initial_design, seed)
                objective = create_series_objective(initial_design, series, 0)
                design = search_design(initial_design, objective, seed=seed).design
                assert isinstance(design, RingDesign)
                states = design.modelled_states(
                    series.inputs[: series.preprocessor.split.train_steps]
                )
                report = {"r": design.r, "v": design.v}
                report |= _fit_and_score(device, design, series, states)
                if self.options.controls:
                    report |= score_ring_without_recurrence(create_ring(seed=seed, tail=0), series)
                yield report

    def _run_on_boolean_networks(self) -> Iterator[Report]:
        """Each seed requires its own bitstream, and its readout is trained on recorded states."""
        if self.options.controls:
            raise UsageError(
                f"{option('controls')} does not apply to the preset {BOOLEAN_SERIES_PRESET}, "
                "which has no recurrence. Remove it."
            )
        url = self.options.device
        if not url.startswith(("mock://", "rtl://")):
            raise UsageError(
                f"{option('device')} must be mock:// or rtl://, not {url}, because each seed "
                "requires its own bitstream. On hardware, run search, build and acquire for each "
                "seed."
            )
        for seed in self._iterate_seeds():
            initial_design = series_network(self.node_count, seed=seed)
            series = self._load_series(initial_design, seed)
            objective = create_series_objective(initial_design, series, 0)
            design = search_design(initial_design, objective, seed=seed).design
            assert isinstance(design, SeriesDesign)
            with connect(url, design) as device:
                states = device.record(series.inputs[: series.preprocessor.split.train_steps])
                report = {key: design.summary()[key] for key in ("taps", "gated")}
                yield report | _fit_and_score(device, design, series, states)


def run_santa_fe(options: SantaFeOptions, progress: Progress) -> Report:
    """Train on 3,000 samples and test on 1,000."""
    samples = benchmarks.load_santa_fe(options.data)[:_SANTA_FE_SAMPLES]
    if len(samples) < _SANTA_FE_SAMPLES:
        raise DataError(
            f"{options.data} has {len(samples)} samples; expected at least {_SANTA_FE_SAMPLES}. "
            "Use set A with its continuation."
        )
    problem = _Problem("santafe", 200, lambda seed: samples, LoadOptions(difference=False))
    return _Trials(problem, options, progress).run()


def run_mackey_glass(options: ExperimentOptions, progress: Progress) -> Report:
    """Train on 6,000 samples and test on 4,000."""
    dataset = BUILT_IN["mackey-glass"]
    problem = _Problem(
        "mackey-glass", 300, lambda seed: dataset.make(), LoadOptions(**dataset.options)
    )
    return _Trials(problem, options, progress).run()


def run_narma10(options: ExperimentOptions, progress: Progress) -> Report:
    """Train on 6,000 steps and test on 4,000. Each seed generates its own inputs."""
    return _Trials(_create_seeded_problem("narma10"), options, progress).run()


def run_parity(options: ParityOptions, progress: Progress) -> Report:
    """Predict the parity of the last four random bits, with the same split as NARMA10."""
    return _Trials(_create_seeded_problem("parity"), options, progress).run()


def run_channel(options: ChannelOptions, progress: Progress) -> Report:
    """Train an equalizer on 6,000 symbols and test on `options.symbols`, at the paper's SNRs."""
    reports_by_snr = {
        str(snr_db): _Trials(_create_channel_problem(snr_db, options), options, progress).run()
        for snr_db in PAPER_SER
    }
    first_report = next(iter(reports_by_snr.values()))
    report: Report = {"task": "channel"}
    for key in ("source", "preset", "nodes", "seeds", "scored_steps"):
        report[key] = first_report[key]
    keys = [prefix + metric for metric in ("ser", "errors", "nmse") for prefix in _METRIC_PREFIXES]
    keys += [key for key in first_report if key.startswith("no_recurrence")]
    for key in keys:
        report[key] = {snr_db: metrics[key] for snr_db, metrics in reports_by_snr.items()}
    if report["nodes"] == _PAPER_CHANNEL_NODES:
        report["paper_ser"] = {str(snr_db): ser for snr_db, ser in PAPER_SER.items()}
    return report


def _create_seeded_problem(name: str) -> _Problem:
    dataset = BUILT_IN[name]
    return _Problem(name, 200, lambda seed: dataset.make(seed=seed), LoadOptions(**dataset.options))


def _create_channel_problem(snr_db: int, options: ChannelOptions) -> _Problem:
    dataset, step_count = BUILT_IN["channel"], CHANNEL_TRAINING_SYMBOLS + options.symbols
    return _Problem(
        f"channel at {snr_db} dB",
        _PAPER_CHANNEL_NODES,
        lambda seed: dataset.make(steps=step_count, snr_db=snr_db, seed=seed),
        LoadOptions(**{**dataset.options, "train_fraction": CHANNEL_TRAINING_SYMBOLS / step_count}),
    )


def _fit_and_score(device: Device, design: SeriesDesign, series: Series, states: Rows) -> Report:
    """Fit on the training split's `states`, and score the on-chip readout on the test split."""
    model, split = fit_model(design, series, states, direct=False), series.preprocessor.split
    symbols = _SYMBOLS_BY_TARGET.get(series.preprocessor.targets[0], ())

    model.prepare_device(device, on_chip=True)
    outputs, predictor = device.record(series.inputs, predict=True), model.create_predictor(series)
    scorer = Scorer(series.preprocessor.outputs)
    error_counts = dict.fromkeys(_METRIC_PREFIXES if symbols else (), 0)
    for rows in iterate_slices(range(split.first_test_step, len(outputs))):
        targets, predictions = series.targets[rows], predictor.predict(rows, outputs[rows])
        linear_baseline, persistence_baseline, nonlinear_baseline = predictor.predict_baselines(
            rows
        )
        scorer.add(targets, predictions, linear_baseline, persistence_baseline, nonlinear_baseline)
        for prefix, estimates in zip(
            error_counts, (predictions, linear_baseline, nonlinear_baseline), strict=False
        ):
            assert estimates is not None
            error_counts[prefix] += count_symbol_errors(targets, estimates, symbols)
    report: Report = {"source": device.source} | scorer.build_report()
    for prefix, error_count in error_counts.items():
        report[f"{prefix}ser"] = error_count / report["scored_steps"]
        report[f"{prefix}errors"] = error_count
    return report
