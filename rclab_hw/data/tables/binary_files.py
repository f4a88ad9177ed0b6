"""Binary files of series, each read by its own library."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.data.tables.arrays import ArrayTable, convert_to_table, make_series_table
from rclab_hw.support.units import normalize_unit

MAX_MAT_BYTES = 2 << 30


def read_npy(path: Path) -> ArrayTable:
    array = np.load(path, mmap_mode="r")
    fields = array.dtype.names
    return make_series_table({name: array[name] for name in fields} if fields else {"": array})


def read_mat(path: Path) -> ArrayTable:
    """A struct's field is named like `data.u`."""
    import h5py
    from scipy.io import loadmat, whosmat

    def check_size(value_count: float) -> None:
        if 8 * value_count > MAX_MAT_BYTES:
            raise ValueError(f"its size exceeds {MAX_MAT_BYTES >> 30} GB. Save it as .npy")

    if not h5py.is_hdf5(path):
        check_size(sum(np.prod(shape, dtype=float) for _, shape, _ in whosmat(path)))
        variables = dict(_flatten_structs(loadmat(path, simplify_cells=True)))
        return make_series_table({k: v for k, v in variables.items() if isinstance(v, np.ndarray)})
    arrays = {}
    with h5py.File(path, "r") as file:  # Version 7.3, in which every array is transposed.
        datasets = dict(_flatten_structs(file))
        check_size(sum(dataset.size for dataset in datasets.values()))
        for name, dataset in datasets.items():
            if dataset.attrs.get("MATLAB_class") != b"char":
                array = np.asarray(dataset).T
                arrays[name] = array["real"] + 1j * array["imag"] if array.dtype.names else array
    return make_series_table(arrays)


def read_wav(path: Path) -> ArrayTable:
    """Each channel is a column, with full scale at 1 for any bit depth."""
    from scipy.io import wavfile

    with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
        try:
            rate_hz, mapped_samples = wavfile.read(path, mmap=True)
            samples: Array = np.memmap(
                path, mapped_samples.dtype, "r", mapped_samples.offset, mapped_samples.shape
            )
        except ValueError:  # Samples of three bytes cannot be mapped.
            rate_hz, samples = wavfile.read(path)
    if not samples.size:
        raise ValueError("it has no samples")
    is_stereo = samples.shape[1:] == (2,)
    channels = {"left": samples[:, 0], "right": samples[:, 1]} if is_stereo else {"": samples}
    full_scale = 1 if samples.dtype.kind == "f" else 2.0 ** (8 * samples.itemsize - 1)
    table = ArrayTable(channels, full_scale if samples.dtype.kind == "u" else 0, full_scale)
    table.column_groups, table.sample_period_s = [], 1 / rate_hz
    return table


def read_tdms(path: Path) -> ArrayTable:
    """A channel is named like `Group.Channel`."""
    groups = _import_extra("nptdms").TdmsFile.read(path).groups()
    channels = {f"{g.name}.{c.name}": c for g in groups for c in g.channels() if len(c) > 1}
    table = ArrayTable({name: channel[:] for name, channel in channels.items()})
    for column, (name, *_) in enumerate(table.aliases):
        properties = (channels.get(name) or channels[name[:-2]]).properties  # Less _I or _Q.
        table.units[column] = normalize_unit(str(properties.get("unit_string", "")))
    periods_s = {channel.properties.get("wf_increment") for channel in channels.values()}
    table.sample_period_s = periods_s.pop() if len(periods_s) == 1 else None
    return table


def read_sigmf(path: Path) -> ArrayTable:
    recording = _import_extra("sigmf").fromfile(path)
    table = ArrayTable({"": recording.read_samples()})
    rate_hz = recording.get_global_field("core:sample_rate")
    table.column_groups, table.sample_period_s = [], 1 / rate_hz if rate_hz else None
    return table


def read_parquet(path: Path) -> ArrayTable:
    return convert_to_table(_import_extra("pyarrow.parquet").read_table(path).to_pandas())


BINARY_READERS: dict[str, Callable[[Path], ArrayTable]] = {
    ".npy": read_npy,
    ".mat": read_mat,
    ".wav": read_wav,
    ".tdms": read_tdms,
    ".parquet": read_parquet,
    **dict.fromkeys((".sigmf", ".sigmf-meta", ".sigmf-data"), read_sigmf),
}


def _flatten_structs(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, Mapping) and not name.startswith("#"):
            yield from _flatten_structs(value, f"{prefix}{name}.")
        elif not name.startswith(("#", "__")):
            yield prefix + name, value


def _import_extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ValueError(
            f"it requires {module}. Run pip install '.[formats]' in the rclab repository"
        ) from None
