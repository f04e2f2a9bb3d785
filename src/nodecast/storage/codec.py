"""Dataclasses of arrays in a safetensors file. Reading builds only the classes of a table, and runs no code."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from nodecast.files import PathLike, replacing
from nodecast.storage.migrations import FORMAT, migrate
from nodecast.storage.records import ClassTable, Record, build, to_records

Arrays = dict[str, np.ndarray]
FINGERPRINT_DIGITS = 20


def write(path: PathLike, tree: object, table: ClassTable, **metadata: str) -> None:
    arrays: Arrays = {}
    outline = json.dumps(_encode(to_records(tree, table.name_of), arrays))
    metadata |= {"format": str(FORMAT), "tree": outline, "sha256": _checksum(outline, arrays, FORMAT)}
    content = safetensors.numpy.save(arrays, metadata)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_metadata(path: PathLike) -> dict[str, str]:
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata() or {}


def read(path: PathLike, table: ClassTable) -> Any:
    """A file that is not whole raises a SafetensorError, a ValueError, a KeyError or a TypeError."""
    metadata, arrays = read_metadata(path), safetensors.numpy.load_file(path)
    version = int(metadata["format"])
    if _checksum(metadata["tree"], arrays, version) != metadata["sha256"]:
        raise ValueError("the checksum does not match")
    return build(migrate(_decode(json.loads(metadata["tree"]), arrays), version), table)


def fingerprint(tree: object) -> str:
    arrays: Arrays = {}
    outline = json.dumps(_encode(to_records(tree, lambda cls: cls.__name__), arrays))
    return _checksum(outline, arrays, FORMAT)[:FINGERPRINT_DIGITS]


def _checksum(outline: str, arrays: Arrays, version: int) -> str:
    digest = hashlib.sha256(outline.encode())
    for key, array in sorted(arrays.items()):
        if version > 1:  # format 1 covers only the bytes
            digest.update(f"{version} {key} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _encode(item: Any, arrays: Arrays) -> Any:
    """An outline for JSON. Its arrays go into `arrays`."""
    if isinstance(item, Record):
        return {"class": item.name, "fields": {key: _encode(value, arrays) for key, value in item.fields.items()}}
    if isinstance(item, dict):
        return {"dict": {key: _encode(value, arrays) for key, value in item.items()}}
    if isinstance(item, tuple):
        return [_encode(value, arrays) for value in item]
    if isinstance(item, np.generic):
        return item.item()
    if hasattr(item, "shape"):
        # Several members of a blend may hold the same pretrained weights.
        key = next((key for key, held in arrays.items() if held is item), str(len(arrays)))
        arrays[key] = np.asarray(item, order="C")
        return {"array": key}
    return item


def _decode(item: Any, arrays: Arrays) -> Any:
    if isinstance(item, list):
        return tuple(_decode(value, arrays) for value in item)
    if not isinstance(item, dict):
        return item
    if "array" in item:
        return arrays[item["array"]]
    if "dict" in item:
        return {key: _decode(value, arrays) for key, value in item["dict"].items()}
    return Record(item["class"], {key: _decode(value, arrays) for key, value in item["fields"].items()})
