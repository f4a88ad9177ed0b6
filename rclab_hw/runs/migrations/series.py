"""Conversion of series runs and forecast models of formats 1 and 2 to the current format."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.support.rows import LazyRows, Rows

_MAX_PREFIX_STEPS = 100
_PREFIX_DIVISOR = 5


def reconstruct_observed_column(inputs: Rows, notes: Mapping[str, Any]) -> Rows:
    """Return the column `known`, which a run of format 1 lacks, from its int16 `inputs`."""
    steps, centres = notes["framing"]["steps"], notes["framing"]["centres"]
    return LazyRows(len(inputs), lambda start, stop: inputs[start:stop] * steps + centres)


def migrate_forecast_model(
    arrays: dict[str, Array], settings: dict[str, Any], report: Mapping[str, Any]
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays and settings of format 3. Those of other tasks are returned unchanged."""
    if "framing" not in settings:
        return arrays, settings
    preprocessor = settings["framing"]
    if "direct_weights" not in arrays:
        arrays = _add_filter_arrays(arrays, preprocessor, report["baseline_taps"])

    # Format 1 has neither a fingerprint nor a training range, only a hash of the first inputs.
    has_fingerprint, prefix_hash = bool(settings.get("fingerprint")), None
    if not has_fingerprint:
        step_count = min(_MAX_PREFIX_STEPS, preprocessor["split"]["train_steps"] // _PREFIX_DIVISOR)
        prefix_hash = {"step_count": step_count, "sha256": settings.get("opening_sha256", "")}
    added_settings = {
        "washout": report["washout"],
        "baseline_taps": report["baseline_taps"],
        "direct_path": report.get("direct_path", "none"),
        "is_tuned_for_free_runs": "validation_valid_steps" in report,
        "fallback_step_count": report.get("steps_by_baseline", 0),
        "has_fallbacks": bool(settings.get("has_rivals")),
        "has_training_bounds": has_fingerprint,
        "prefix_hash": prefix_hash,
        "fingerprint": None,
        "excerpts": None,
        "run_path": None,
    }
    return arrays, {**added_settings, **settings}


def _add_filter_arrays(
    arrays: Mapping[str, Array], preprocessor: Mapping[str, Any], tap_count: int
) -> dict[str, Array]:
    """Convert format 1, which has no direct path and whose baseline reads int16 counts."""
    steps = np.repeat(preprocessor["steps"], tap_count)
    centres = np.repeat(preprocessor["centres"], tap_count)
    weights = arrays["baseline_weights"] / steps[:, None]
    intercepts = arrays["baseline_intercepts"] - centres @ weights
    migrated_arrays = dict(arrays, extremes=np.array(2 * [preprocessor["centres"]]))
    for name, gain in (("baseline", 1), ("fallback", 1), ("direct", 0)):
        migrated_arrays |= {
            f"{name}_weights": gain * weights,
            f"{name}_intercepts": gain * intercepts,
        }
    return migrated_arrays
