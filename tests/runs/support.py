import h5py
import numpy as np

from rclab_hw import acquire, connect, open_run

JITTER_FREE_URL = "mock://?jitter_ns=0"


def record_run(design, stimulus, path, url=JITTER_FREE_URL, basic=False, **options):
    with connect(url, design, basic=basic) as device:
        return acquire(device, stimulus, path, **options)


class StopError(Exception):
    pass


def record_first_block(design, stimulus, path, url=JITTER_FREE_URL, **options):
    """Stop after one block, and return the run's row count."""

    def raise_stop(block):
        raise StopError(block.stop)

    try:
        record_run(design, stimulus, path, url, on_block=raise_stop, **options)
    except StopError as error:
        return error.args[0]


def verify_run_prefix(path, expected_columns, repeats=1):
    """Check with h5py that the run is a prefix of `expected_columns`. Return its row count."""
    with h5py.File(path) as file, open_run(path) as run:
        row_count = len(file["states"])
        order = np.arange(row_count) // repeats
        assert np.array_equal(file["labels"], order)
        assert all(
            np.array_equal(file[name], values[order]) for name, values in expected_columns.items()
        )
        assert file.attrs["complete"] == (row_count == repeats * len(expected_columns["states"]))
        run.verify()
        return row_count


def overwrite_dataset_bytes(path, name, offset, data):
    """Overwrite bytes of a dataset, bypassing the HDF5 library."""
    with h5py.File(path) as file:
        address = file[name].id.get_offset()
    with path.open("r+b") as stream:
        stream.seek(address + offset)
        stream.write(data)
