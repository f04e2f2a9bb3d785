"""Writing a file so that it is there whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nodecast.errors import NodecastError

PathLike = str | os.PathLike[str]


def require_writable(path: PathLike) -> None:
    target = Path(path)
    if target.is_dir():
        raise NodecastError(f"Cannot write {target}: it is a folder. Name a file.")
    if not target.parent.is_dir():
        raise NodecastError(f"Cannot write {target}: the folder {target.parent} does not exist. Create it first.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has finished."""
    require_writable(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a pipe or a device must be written to, not replaced
        yield target
        return
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
