"""The model file: safetensors, with the model's outline as JSON in its metadata."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from nodecast import stored
from nodecast.errors import NodecastError
from nodecast.files import PathLike

FORMAT = 1


def save(path: PathLike, model: object) -> None:
    stored.write(path, model, kind="nodecast model", format=str(FORMAT))


def load(path: PathLike) -> Any:
    if not Path(path).is_file():
        raise NodecastError(f"There is no file {path}. Check the path, or make a model with `nodecast fit`.")
    try:
        metadata = stored.read_metadata(path)
        if metadata.get("kind") != "nodecast model":
            raise ValueError("it is another kind of file")
        if (version := int(metadata["format"])) <= FORMAT:
            return stored.read(path)
    except (SafetensorError, ValueError, KeyError, TypeError):
        raise NodecastError(
            f"{path} is not a nodecast model file, or it is damaged or cut off. Copy it again, or fit again."
        ) from None
    raise NodecastError(f"{path} has model format {version}, and this nodecast reads up to {FORMAT}. Upgrade nodecast.")
