"""MNIST with a Boolean network: the paper's protocol, and the official train/test split."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, Bytes, pack_bits
from rclab_hw.data.images import ImageDataset, load_images
from rclab_hw.data.options import ExampleOptions
from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.augmentation import generate_distorted_copies
from rclab_hw.preprocessing.image_identifiers import compute_digests
from rclab_hw.preprocessing.image_signatures import compute_signatures
from rclab_hw.preprocessing.images import ImageRecords
from rclab_hw.readout.classification import selection
from rclab_hw.readout.classification.classifier import Classifier
from rclab_hw.readout.classification.duplicates import match_signatures
from rclab_hw.readout.classification.levels import LevelProblem
from rclab_hw.readout.classification.scores import compute_balanced_accuracy
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.presets import preset_design
from rclab_hw.runs.model import Report
from rclab_hw.support.files import StrPath
from rclab_hw.support.progress import Progress
from rclab_hw.support.wording import option
from rclab_hw.tasks import resolve_task_name
from rclab_hw.tasks.class_matching import match_classes
from rclab_hw.tasks.images.mnist import fetch_mnist
from rclab_hw.tasks.images.model import ImageModel
from rclab_hw.workflows.experiments.controls import simulate_feedforward_gates
from rclab_hw.workflows.experiments.options import MnistOptions

PAPER_IMAGES, PAPER_NODES, PAPER_FOLDS, PAPER_RIDGE = 42_000, 64, 5, 1e-3
PAPER_METRICS = {"paper_accuracy": 0.905, "paper_baseline_accuracy": 0.824}
_BATCH_SIZE = 2000


def run_mnist(options: MnistOptions, progress: Progress) -> Report:
    """Run one trial per seed, and report the medians.

    A preset with an on-chip readout uses the official split; the others use the paper's protocol.
    `options.controls` adds the same gates without recurrence. On the official split it also adds
    random features, and a trial with three times the jitter.
    """
    design = preset_design(options.preset, nodes=options.nodes)
    resolve_task_name(design, "images")
    is_official_split = design.readout is not None
    _validate_options(options, is_official_split)
    seeds = list(options.seeds or range(3 if is_official_split else 5))
    path = options.data or fetch_mnist()
    training_set = _load_labelled_images(path, "train", None if is_official_split else PAPER_IMAGES)
    test_set = None
    if is_official_split:
        test_set = _remove_training_images(_load_labelled_images(path, "test", None), training_set)

    trials = []
    for seed in seeds:
        seed_progress = partial(_report_seed_progress, progress, seed)
        source, metrics = _run_trial(options, seed, training_set, test_set, seed_progress)
        trials.append(metrics)

    protocol = f"{PAPER_FOLDS}-fold cross-validation on {len(training_set)} images"
    if test_set:
        protocol = f"trained on {len(training_set)} images, tested on {len(test_set)} others"
    if options.augment:
        protocol += f", with {options.augment} distorted copies of each training image"
    matches_paper = len(training_set) >= PAPER_IMAGES and design.nodes == PAPER_NODES
    return {
        "source": source,
        "preset": options.preset,
        "nodes": design.nodes,
        "protocol": protocol,
        **{key: median(trial[key] for trial in trials) for key in trials[0]},
        **(PAPER_METRICS if matches_paper else {}),
        "seeds": seeds,
        "accuracy_by_seed": [trial["accuracy"] for trial in trials],
    }


def _validate_options(options: MnistOptions, is_official_split: bool) -> None:
    if options.controls and not options.device.startswith("mock://"):
        raise UsageError(f"{option('controls', True)} requires mock://, not {options.device}.")
    if options.augment and not is_official_split:
        raise UsageError(
            f"{option('augment')} does not apply to the preset {options.preset}, which uses the "
            "paper's protocol. Use a preset with an on-chip readout, such as small."
        )


def _report_seed_progress(progress: Progress, seed: int, stage: str, done: int, total: int) -> None:
    progress(f"Seed {seed}: {stage}", done, total)


def _load_labelled_images(path: StrPath, split: str, limit: int | None) -> ImageDataset:
    images = load_images(path, ExampleOptions(split=split, limit=limit))
    if images.labels is None:
        raise DataError(f"{path} has no labels for its {split} images. Add the labels file.")
    return images


def _remove_training_images(test_set: ImageDataset, training_set: ImageDataset) -> ImageDataset:
    """Return `test_set` without images of `training_set`, and with the latter's class names."""
    assert test_set.labels is not None and training_set.labels is not None
    test_set = replace(
        test_set, labels=match_classes(np.unique(training_set.labels), test_set.labels)
    )
    get_signatures = partial(compute_signatures, keeps_brightness=False)
    is_duplicate = np.isin(
        test_set.map_images(compute_digests), training_set.map_images(compute_digests)
    )
    is_duplicate |= match_signatures(
        test_set.map_images(get_signatures), training_set.map_images(get_signatures)
    )
    if is_duplicate.all():
        raise DataError(
            f"Every test image ({len(test_set):,}) is also a training image. "
            "Use held-out test images."
        )
    return test_set[~is_duplicate]


def _compute_accuracy(labels: Array | None, predictions: Array) -> float:
    assert labels is not None
    return compute_balanced_accuracy(labels, predictions)


def _fit_readout(features: Bytes, records: ImageRecords, **options: Any) -> Classifier:
    """Fit on all samples of `features`, which has one row per record."""
    assert records.labels is not None
    return selection.fit(
        features, records.labels, samples=features.shape[1], groups=records.compute_groups(),
        distorted=records.distorted, **options,
    )  # fmt: skip


def _run_trial(
    options: MnistOptions,
    seed: int,
    training_set: ImageDataset,
    test_set: ImageDataset | None,
    progress: Progress,
) -> tuple[str, dict[str, float]]:
    """Return the device's source and the metrics. Without `test_set`, use the paper's protocol."""
    design = preset_design(options.preset, nodes=options.nodes, seed=seed)
    records = ImageRecords.from_images(design, training_set, options.augment)
    with connect(options.device, design) as device:
        if test_set is None:
            metrics = _run_paper_protocol(device, design, records, options.controls, progress)
            return device.source, metrics
        metrics, ridge = _run_official_split(device, design, records, test_set, progress)
    if options.controls:
        metrics |= _run_controls(options.device, design, records, test_set, ridge, progress)
        datasets = [
            training_set,
            *generate_distorted_copies(training_set, options.augment),
            test_set,
        ]
        metrics["random_features_accuracy"] = _score_random_features(
            design, records, datasets, seed, progress
        )
    return device.source, metrics


def _run_paper_protocol(
    device: Device, design: BooleanDesign, records: ImageRecords, controls: bool, progress: Progress
) -> dict[str, float]:
    def score_features(features: Bytes) -> float:
        assert records.labels is not None
        predictions = selection.cross_validate(
            features, records.labels, PAPER_FOLDS,
            ridge=PAPER_RIDGE, samples=features.shape[1], groups=groups, progress=progress,
        )  # fmt: skip
        return _compute_accuracy(records.labels, predictions)

    inputs, groups = records.inputs, records.compute_groups()
    states = device.record(inputs, progress=progress)
    metrics = {"accuracy": score_features(states), "baseline_accuracy": score_features(inputs)}
    if controls:
        states = simulate_feedforward_gates(
            design, inputs, design.samples, device.pipe.get_parameters()
        )
        metrics["no_recurrence_accuracy"] = score_features(states)
    return metrics


def _run_official_split(
    device: Device,
    design: BooleanDesign,
    records: ImageRecords,
    test_set: ImageDataset,
    progress: Progress,
    ridge: float | None = None,
) -> tuple[dict[str, float], float]:
    """Return the test metrics, and the ridge selected by validation on the training images."""
    assert design.readout and records.pixels is not None
    device.load(length=design.readout.samples)
    states = device.record(records.inputs, progress=progress)
    readout = _fit_readout(states, records, ridge=ridge, progress=progress)
    baseline = _fit_readout(design.extract_distinct_bits(records.inputs), records)
    raw_baseline = _fit_readout(records.pixels[:, None], records, problem=LevelProblem)
    model = ImageModel(design, {"source": device.source}, readout, baseline, raw_baseline)
    host_report = model.predict_images(device, test_set, progress=progress).report
    chip_report = model.predict_images(device, test_set, on_chip=True, progress=progress).report
    keys = ("accuracy", "baseline_accuracy", "raw_baseline_accuracy", "overall_accuracy")
    metrics = {key: host_report[key] for key in keys}
    return metrics | {"on_chip_accuracy": chip_report["accuracy"]}, readout.ridge


def _run_controls(
    url: str,
    design: BooleanDesign,
    records: ImageRecords,
    test_set: ImageDataset,
    ridge: float,
    progress: Progress,
) -> dict[str, float]:
    with connect(url, design) as device:
        model_parameters = device.pipe.get_parameters()
    jitter_ns = float(str(model_parameters["jitter_ns"]))
    separator = "&" if "?" in url else "?"
    with connect(f"{url}{separator}jitter_ns={3 * jitter_ns}", design) as device:
        triple_jitter_metrics, _ = _run_official_split(
            device, design, records, test_set, progress, ridge
        )

    assert design.readout
    training_states, test_states = (
        simulate_feedforward_gates(design, inputs, design.readout.samples, model_parameters)
        for inputs in (records.inputs, test_set.map_images(design.encode))
    )
    predictions = _fit_readout(training_states, records, progress=progress).predict(test_states)
    return {
        "no_recurrence_accuracy": _compute_accuracy(test_set.labels, predictions),
        "triple_jitter_accuracy": triple_jitter_metrics["accuracy"],
    }


def _score_random_features(
    design: BooleanDesign,
    records: ImageRecords,
    datasets: Sequence[ImageDataset],
    seed: int,
    progress: Progress,
) -> float:
    """Score as many random features as the readout has inputs. `datasets[-1]` is the test set."""
    assert design.readout
    feature_count = design.readout.samples * design.nodes
    *training_features, test_features = _compute_random_features(
        design, datasets, feature_count, seed
    )
    readout = _fit_readout(np.vstack(training_features), records, progress=progress)
    return _compute_accuracy(datasets[-1].labels, readout.predict(test_features))


def _compute_random_features(
    design: BooleanDesign, datasets: Sequence[ImageDataset], feature_count: int, seed: int
) -> list[Bytes]:
    """Return signs of Gaussian projections of the encoded bits, centred on `datasets[0]`."""
    bits_by_dataset = [
        dataset.map_images(design.encoding.compute_bit_planes).reshape(len(dataset), -1)
        for dataset in datasets
    ]
    weight_shape = (bits_by_dataset[0].shape[1], feature_count)
    weights = np.random.default_rng(seed).standard_normal(weight_shape, np.float32)
    thresholds = bits_by_dataset[0].mean(axis=0, dtype=np.float32) @ weights
    features = []
    for bits in bits_by_dataset:
        batches = np.array_split(bits, len(bits) // _BATCH_SIZE + 1)
        signs = np.vstack([pack_bits(batch @ weights > thresholds) for batch in batches])
        features.append(signs[:, None])
    return features
