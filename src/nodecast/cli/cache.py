"""The commands' cache of compiled programs and checkpoints. It only saves time, so nothing here may fail."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

CACHE = platformdirs.user_cache_path("nodecast")
COMPILED, CHECKPOINTS = CACHE / "compiled", CACHE / "checkpoints"
MOST_BYTES = 500_000_000


def keep_compiled_programs() -> None:
    """Call this before JAX is imported. The library leaves this choice to its caller."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(COMPILED))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def trim(folders: tuple[Path, ...] = (COMPILED, CHECKPOINTS), most_bytes: int = MOST_BYTES) -> None:
    """Delete the files that have lain unused longest, until the rest fit. JAX's own bound rescans at every write."""
    with suppress(OSError):  # the folder may be read-only, or another command may be trimming it
        files = {path: path.stat() for folder in folders for path in folder.rglob("*") if path.is_file()}
        excess = sum(status.st_size for status in files.values()) - most_bytes
        for path in sorted(files, key=lambda path: max(files[path].st_atime, files[path].st_mtime)):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= files[path].st_size
