"""Registries of named, lazily imported implementations that other packages can extend."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import TypeVar, cast

from rclab_hw.errors import UsageError

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry]):
    """Maps names to implementations: the built-in entries first, then installed plug-ins.

    An entry may be a "module:attribute" string, which is imported on lookup. A package registers
    its own in the entry-point group `rclab.<group>`. `add` registers one for the current process
    only. An unknown name raises a UsageError that lists the valid names.
    """

    def __init__(self, group: str, built_in: Mapping[str, Entry | str]) -> None:
        self._group = group
        self._entries: dict[str, Entry | str] = dict(built_in)

    def add(self, name: str, entry: Entry) -> None:
        self._entries[name] = entry

    def __getitem__(self, name: str) -> Entry:
        if name not in self:
            raise UsageError(f"The {self._group} are {', '.join(self)}, not {name:.40}.")
        entry = self._entries[name] if name in self._entries else self._entry_points[name]
        return cast(Entry, resolve_name(entry) if isinstance(entry, str) else entry)

    def __contains__(self, name: object) -> bool:
        return name in self._entries or name in self._entry_points

    def __iter__(self) -> Iterator[str]:
        yield from self._entries
        yield from (name for name in self._entry_points if name not in self._entries)

    def __len__(self) -> int:
        return len(self._entries.keys() | self._entry_points)

    @cached_property
    def _entry_points(self) -> dict[str, str]:
        from importlib.metadata import entry_points  # Slow to import, and rarely needed.

        return {
            entry_point.name: entry_point.value
            for entry_point in entry_points(group=f"rclab.{self._group}")
        }
