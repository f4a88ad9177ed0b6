"""The registry of reservoir kinds, and functions that create and load designs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rclab_hw.device.protocol import Identity, Layout
from rclab_hw.errors import DataError, DesignError
from rclab_hw.reservoirs.backend import ReservoirBackend, validate_preset
from rclab_hw.reservoirs.base import DESIGN_FORMAT_VERSION, Design
from rclab_hw.support.files import StrPath, read_json, validate_format_version
from rclab_hw.support.registry import Registry

KINDS: Registry[ReservoirBackend[Any, Any]] = Registry(
    "kinds",
    {
        "boolean": "rclab_hw.reservoirs.boolean.backend:BACKEND",
        "ring": "rclab_hw.reservoirs.ring.backend:BACKEND",
    },
)


def design(
    kind: str,
    preset: str | None = None,
    *,
    nodes: int | None = None,
    seed: int | None = None,
    loadable: bool | None = None,
    k: int | None = None,
    p: float | None = None,
    samples: int | None = None,
    readout_samples: int | None = None,
    classes: int | None = None,
    frame: str | None = None,
    threshold: Sequence[int] | None = None,
    r: float | None = None,
    v: float | None = None,
    inputs: int | None = None,
    outputs: int | None = None,
    bits: int | None = None,
    activation: str | None = None,
    **kind_options: Any,
) -> Design:
    """Create a design of a `kind`, "boolean" or "ring". The `preset` supplies the defaults.

    Both kinds take `nodes`, a random `seed`, and `loadable`, which lets the host change the tables
    or weights without recompiling.

    A Boolean network for images takes:

    - `k`: the inputs of each node, and `p`: the fraction of ones in the truth tables;
    - `samples`: the record length, in 5 ns samples;
    - `readout_samples` and `classes`: the size of the on-chip readout;
    - `frame`: how an image is cropped, "ink", "moments" or, for photographs, "image";
    - `threshold`: grey levels, each of which gives one bit plane.

    A ring computes x[i] ← activation(r x[i-1] + v (signs[i] · u) + biases[i]), and takes:

    - `r` and `v`: the weights on the previous neuron and on the input u;
    - `activation`: "clip" or "smooth", and `bits`: the width of a state;
    - `inputs`: the values in each u, and `outputs`: the size of the on-chip readout. The Boolean
      preset "series" takes these two as well.

    A kind from another package takes the fields of its options model as `kind_options`.

    >>> design("boolean", "paper", nodes=32, k=3, p=0.5)
    BooleanDesign(nodes=32, links_per_node=3, p=0.5, words=8, samples=200)
    """
    options = {
        "preset": preset,
        "nodes": nodes,
        "seed": seed,
        "loadable": loadable,
        "k": k,
        "p": p,
        "samples": samples,
        "readout_samples": readout_samples,
        "classes": classes,
        "frame": frame,
        "threshold": threshold,
        "r": r,
        "v": v,
        "inputs": inputs,
        "outputs": outputs,
        "bits": bits,
        "activation": activation,
    }
    return create_design(kind, options | kind_options)


def create_design(kind: str, options: Mapping[str, Any]) -> Design:
    """Validate `options` with the options model of `kind`, and create the design.

    An option whose value is None takes its default.
    """
    backend = KINDS[kind]
    provided_options = {name: value for name, value in options.items() if value is not None}
    validated_options = backend.options_type(**provided_options)
    validate_preset(validated_options.preset, backend.get_presets())
    return backend.create_design(validated_options)


def get_backend(design: Design) -> ReservoirBackend[Any, Any]:
    """Return the registered backend for the class of `design`."""
    for backend in KINDS[design.kind].get_forms():
        if isinstance(design, backend.design_type):
            return backend
    raise DesignError(f"No backend of kind '{design.kind}' accepts a {type(design).__name__}.")


def load_design(path: Design | StrPath) -> Design:
    """Read a design file of any kind. A `Design` is returned unchanged.

    >>> design("ring").save("ring.json")
    >>> load_design("ring.json") == design("ring")
    True
    """
    if isinstance(path, Design):
        return path
    try:
        return _parse_design(read_json(path, "a design", DESIGN_FORMAT_VERSION), path)
    except DataError:
        from h5py import is_hdf5

        if not is_hdf5(path):
            raise
        raise DataError(
            f"{path} is a model or a run; expected a design file.\n"
            "To put a trained model into an FPGA design, use rclab export."
        ) from None


def design_from_json(text: str, origin: StrPath) -> Design:
    """Parse the output of `Design.to_json`. Errors name `origin`."""
    fields = json.loads(text)
    validate_format_version(origin, fields.pop("format_version"), DESIGN_FORMAT_VERSION)
    return _parse_design(fields, origin)


def get_layout(identity: Identity, length: int) -> Layout:
    """Return the payload layout of the board that reported `identity`."""
    for backend in KINDS.values():
        for form in backend.get_forms():
            design_type: type[Design] = form.design_type
            if design_type.kind_code == identity.kind_code:
                return design_type.create_layout(identity, length)
    raise DesignError(
        f"The board reports the unknown reservoir kind code {identity.kind_code}. "
        "Upgrade rclab, or install the kind's plug-in."
    )


def _parse_design(fields: dict[str, Any], origin: StrPath) -> Design:
    kind = str(fields.get("kind"))
    if kind not in KINDS:
        raise DesignError(f"{origin}: kind must be one of {', '.join(KINDS)}, not {kind[:40]}")
    for form in KINDS[kind].get_forms():
        design_type: type[Design] = form.design_type
        field = design_type.model_fields.get("form")
        if fields.get("form") == (field.default if field else None):
            return design_type.parse_fields(fields, origin)
    raise DesignError(f"{origin}: a {kind} design has no form {str(fields['form'])[:40]}")
