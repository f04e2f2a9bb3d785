"""Dataclasses of arrays in a safetensors file. Loading builds only the classes marked here, and runs no code."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from nodecast.files import PathLike, replacing

Class = TypeVar("Class", bound=type)
Arrays = dict[str, np.ndarray]

_CLASSES: dict[str, type] = {}


def stored(cls: Class) -> Class:
    """Allow a dataclass in a file. Its name and its fields' names become part of the file format."""
    _CLASSES[cls.__name__] = cls
    return cls


def write(path: PathLike, tree: object, **metadata: str) -> None:
    arrays: Arrays = {}
    outline = json.dumps(_outline(tree, arrays))
    content = safetensors.numpy.save(arrays, metadata | {"tree": outline, "sha256": _digest(outline, arrays)})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_metadata(path: PathLike) -> dict[str, str]:
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata() or {}


def read(path: PathLike) -> Any:
    metadata, arrays = read_metadata(path), safetensors.numpy.load_file(path)
    if _digest(metadata["tree"], arrays) != metadata["sha256"]:
        raise ValueError("the checksum does not match")
    return _build(json.loads(metadata["tree"]), arrays)


def fingerprint(tree: object) -> str:
    arrays: Arrays = {}
    return _digest(json.dumps(_outline(tree, arrays)), arrays)[:20]


def _digest(outline: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(outline.encode())
    for key in sorted(arrays):
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()


def _outline(item: Any, arrays: Arrays) -> Any:
    if dataclasses.is_dataclass(item):
        fields = {field.name: _outline(getattr(item, field.name), arrays) for field in dataclasses.fields(item)}
        return {"class": type(item).__name__, "fields": fields}
    if isinstance(item, dict):
        return {"dict": {key: _outline(value, arrays) for key, value in item.items()}}
    if isinstance(item, tuple | list):
        return [_outline(value, arrays) for value in item]
    if isinstance(item, np.generic):
        return item.item()
    if hasattr(item, "shape"):
        key = str(len(arrays))
        arrays[key] = np.asarray(item, order="C")
        return {"array": key}
    return item


def _build(item: Any, arrays: Arrays) -> Any:
    if isinstance(item, list):
        return tuple(_build(value, arrays) for value in item)
    if not isinstance(item, dict):
        return item
    if "array" in item:
        return arrays[item["array"]]
    if "dict" in item:
        return {key: _build(value, arrays) for key, value in item["dict"].items()}
    built: Any = object.__new__(_CLASSES[item["class"]])
    for field in dataclasses.fields(built):
        object.__setattr__(built, field.name, _build(item["fields"][field.name], arrays))
    return built
