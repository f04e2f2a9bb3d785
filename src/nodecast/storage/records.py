"""Records: stored objects as plain data, between the file and the classes. Migrations work on them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Classes = Mapping[str, type]  # dataclasses, by the names that they have in files


@dataclass(frozen=True)
class Record:
    name: str
    fields: dict[str, Any]


class ClassTable:
    """The only classes that a file may hold. Its parts are read as they are needed, since some import JAX."""

    def __init__(self, parts: Iterable[Classes]) -> None:
        self._unread = iter(parts)
        self._classes: dict[str, type] = {}

    def named(self, name: str) -> type:
        while name not in self._classes:
            self._read_part(name)
        return self._classes[name]

    def name_of(self, cls: type) -> str:
        while cls not in self._classes.values():
            self._read_part(cls.__name__)
        return next(name for name, listed in self._classes.items() if listed is cls)

    def _read_part(self, wanted: str) -> None:
        part = next(self._unread, None)
        if part is None:
            raise KeyError(f"{wanted} is not in the table of stored classes")
        self._classes.update(part)


def to_records(item: Any, name_of: Callable[[type], str]) -> Any:
    if dataclasses.is_dataclass(item):
        fields = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return Record(name_of(type(item)), to_records(fields, name_of))
    if isinstance(item, dict):
        return {key: to_records(value, name_of) for key, value in item.items()}
    if isinstance(item, tuple | list):
        return tuple(to_records(value, name_of) for value in item)
    return item


def map_records(item: Any, change: Callable[[Record], Any]) -> Any:
    """Change every record of a tree, the innermost first."""
    if isinstance(item, Record):
        return change(Record(item.name, map_records(item.fields, change)))
    if isinstance(item, dict):
        return {key: map_records(value, change) for key, value in item.items()}
    if isinstance(item, tuple):
        return tuple(map_records(value, change) for value in item)
    return item


def build(tree: Any, table: ClassTable) -> Any:
    """Turn records into objects without running their constructors. A field that a record lacks gets its default."""

    def instance(record: Record) -> Any:
        built: Any = object.__new__(table.named(record.name))
        fields = {field.name: field for field in dataclasses.fields(built)}
        if unknown := record.fields.keys() - fields.keys():
            raise KeyError(f"{record.name} has no field {sorted(unknown)}")
        for name, field in fields.items():
            object.__setattr__(built, name, record.fields[name] if name in record.fields else _default(field))
        return built

    return map_records(tree, instance)


def _default(field: dataclasses.Field) -> Any:
    if field.default is not dataclasses.MISSING:
        return field.default
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    raise KeyError(f"the field {field.name} is missing")
