import h5py
import numpy as np
import pytest

from rclab_hw.benchmarks.faults import audit_run, create_ring_case
from rclab_hw.benchmarks.suites import run_suites


@pytest.mark.filterwarnings("ignore:.*fork")
def test_link_faults_and_kills_corrupt_no_records():
    counts = {row.work: row.value for row in run_suites(["faults"], quick=True)}
    for kind in ("Boolean network", "Boolean network for series", "Ring"):
        assert counts[f"{kind}: link faults injected"] >= 300 and counts[f"{kind}: kills"] == 4
        assert counts[f"{kind}: recoveries"] and counts[f"{kind}: resumes after a lost link"]
        error_counts = [
            counts[f"{kind}: {error_type} records"] for error_type in ("wrong", "lost", "doubled")
        ]
        assert error_counts == [0, 0, 0]


@pytest.mark.parametrize(
    ("rows", "bit_flip", "expected"),
    [
        ([0, 1, 2, 3], 0, (0, 0, 0)),
        ([0, 1, 2], 0, (0, 1, 0)),
        ([0, 1, 2, 2], 0, (1, 1, 1)),
        ([0, 2, 1, 3], 0, (2, 0, 0)),
        ([0, 1, 2, 3], 1, (1, 1, 0)),
    ],
    ids=["intact", "truncated", "duplicated", "reordered", "bit_flip"],
)
def test_audit_run_counts_injected_errors(tmp_path, rows, bit_flip, expected):
    case = create_ring_case(4)
    with h5py.File(path := tmp_path / "run.h5", "w") as file:
        file["inputs"], file["states"] = case.inputs[rows], case.states[rows]
        file["states"][0, 0] ^= np.int16(bit_flip)
    counts = audit_run(case, path, committed_row_count=4)
    assert (
        tuple(counts[f"{error_type} records"] for error_type in ("wrong", "lost", "doubled"))
        == expected
    )
