"""Resolves generators and analyses by name: built-in ones, and the user's `module:function`."""

import hashlib
import inspect
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import iter_modules, resolve_name
from types import ModuleType
from typing import Any

import cloudpickle

import rclab_hw
from rclab_hw.errors import UsageError
from rclab_hw.sweep.value_types import validate_types

BuiltInFunctions = dict[str, tuple[str, Callable[..., Any]]]
"""Maps a name in a sweep file to the function's identifier and the function."""


@dataclass(frozen=True)
class Function:
    """A function, serialized for the workers."""

    name: str
    pickled: bytes
    source_sha256: str
    """The hash of the user's source files, so that an edit changes the job keys."""
    signature: inspect.Signature

    def validate_options(self, options: Mapping[str, Any], table_name: str) -> None:
        """Reject `options` that the function does not accept after its first argument."""
        try:
            self.signature.bind(None, **options)
        except TypeError as error:
            names = list(self.signature.parameters)[1:]
            accepted_names = [name for name in names if name != "progress"]
            raise UsageError(
                f"{table_name}: {error}. Its options are: {', '.join(accepted_names) or 'none'}."
            ) from None
        if self.name.startswith("rclab_hw."):  # A user's annotations are not enforced.
            validate_types(self.signature, options, table_name)


def resolve_function(
    name: object, built_in_functions: BuiltInFunctions, directory: Path
) -> Function:
    """Look up `name` in `built_in_functions`, or import it with `directory` first on `sys.path`.

    A module that is not installed is pickled by value, so that workers do not need it.
    """
    if (target := str(name)) in built_in_functions:
        identifier, built_in_function = built_in_functions[target]
        return Function(
            identifier, pickle.dumps(built_in_function), "", inspect.signature(built_in_function)
        )
    if ":" not in target:
        raise UsageError(
            f"'{name}' is unknown. Choose from {', '.join(built_in_functions)}, "
            "or use module:function."
        )
    invalidate_caches()
    stale_modules = {
        module: sys.modules.pop(module) for module in _list_imported_modules(directory)
    }
    initial_modules = set(sys.modules)
    sys.path.insert(0, str(directory))
    try:
        function: Callable[..., Any] = resolve_name(target)
        imported_modules = (sys.modules.keys() - initial_modules) | {target.partition(":")[0]}
        user_modules = [
            sys.modules[module] for module in sorted(imported_modules) if _is_user_module(module)
        ]
        return Function(
            target,
            _pickle_by_value(function, user_modules),
            _hash_sources(user_modules),
            inspect.signature(function),
        )
    except Exception as error:
        raise UsageError(f"Cannot load {target}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(directory))
        for module in filter(_is_user_module, sys.modules.keys() - initial_modules):
            del sys.modules[module]  # The next lookup reads the files again.
        sys.modules.update(stale_modules)


def is_user_file(file: str) -> bool:
    """Whether Python source is user code: neither part of rclab nor installed."""
    library_paths = (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
    return file.endswith(".py") and not file.startswith((*library_paths, *rclab_hw.__path__))


def _list_imported_modules(directory: Path) -> list[str]:
    """List the imported user modules with files in `directory`. They may be stale."""
    local_names = {module.name for module in iter_modules([str(directory)])} - {"__main__"}
    candidates = [module for module in list(sys.modules) if module.partition(".")[0] in local_names]
    return [module for module in candidates if _is_user_module(module)]


def _is_user_module(module: str) -> bool:
    return is_user_file(getattr(sys.modules[module], "__file__", None) or "")


def _pickle_by_value(function: Callable[..., Any], modules: list[ModuleType]) -> bytes:
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(function))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _hash_sources(modules: list[ModuleType]) -> str:
    sources = b"".join(Path(inspect.getfile(module)).read_bytes() for module in modules)
    return hashlib.sha256(sources).hexdigest() if modules else ""
