"""Sweeps: create, record and analyse many reservoirs from one file. See docs/sweeps.md."""

from importlib.util import find_spec

import lazy_loader

from rclab_hw.errors import ToolError

for _package in ("distributed", "flask", "sqlalchemy"):
    if not find_spec(_package):
        raise ToolError(
            f"Sweeps need the extra 'sweep', and {_package} is not installed. "
            "In rclab's source directory, run: pip install '.[sweep]'"
        )

# Lazy imports: `status` loads neither Dask nor pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
