"""Writing a file so that it is there whole or not at all. Pipes, devices and descriptors are written to in place."""

from __future__ import annotations

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from nodecast.errors import NodecastError

PathLike = str | os.PathLike[str]

ANY_WRITE_PERMISSION = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
MOST_SYMLINKS = 40  # as many as Linux follows


def require_writable(path: PathLike) -> None:
    """Refuse now what `replacing` could not write later."""
    target = Path(path)
    try:
        if (descriptor := _descriptor(target)) is not None:
            os.write(descriptor, b"")
        elif target.is_dir():
            raise NodecastError(f"Cannot write {target}: it is a folder. Name a file.")
        elif not target.parent.is_dir():
            raise NodecastError(f"Cannot write {target}: the folder {target.parent} does not exist. Create it first.")
        elif target.exists() and _is_read_only(target):
            raise NodecastError(f"Cannot write {target}: it is read-only. Make it writable, or choose another name.")
        elif not is_stream(target):
            TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise NodecastError(f"Cannot write {target}: {error.strerror}. Choose a place that you can write to.") from None


def is_stream(path: PathLike) -> bool:
    """Whether it is a pipe, a terminal or another device, which holds nothing that could be overwritten."""
    return Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file of the same name, whose content goes to `path` once the block has finished."""
    require_writable(path)
    target, descriptor = Path(path).resolve(), _descriptor(Path(path))
    in_place = descriptor is not None or is_stream(path)
    with TemporaryDirectory(prefix=".nodecast-", dir=None if in_place else target.parent) as folder:
        scratch = Path(folder, Path(path).name)
        yield scratch
        if in_place:
            sys.stdout.flush()  # what was printed earlier comes first
            # To open a descriptor's name again would empty the file behind it.
            stream = path if descriptor is None else os.dup(descriptor)
            with open(stream, "wb") as sink, scratch.open("rb") as source:
                shutil.copyfileobj(source, sink)
        else:
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


def _is_read_only(path: Path) -> bool:
    """The mode is read as well, since access() lets root write anything."""
    return not os.access(path, os.W_OK) or not path.stat().st_mode & ANY_WRITE_PERMISSION


def _descriptor(path: Path) -> int | None:
    """The number behind a name such as /dev/stdout or /dev/fd/63."""
    for _ in range(MOST_SYMLINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise NodecastError(f"Cannot write {path}: its symbolic links form a loop. Choose another name.")
