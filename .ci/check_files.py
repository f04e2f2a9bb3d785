"""Refuse a checkout that holds a large file, or one of a kind that does not belong where it is."""

import re
import subprocess
import sys
from pathlib import Path

MOST_BYTES = 1_000_000
WEIGHTS, MOST_WEIGHT_BYTES = r"src/nodecast/.+\.safetensors", 5_000_000
BELONGING = [
    r"\.gitignore|CHANGELOG\.md|LICENSE|Makefile|README\.md|pyproject\.toml",
    r"\.ci/(run|\w+\.py)",
    r"benchmarks/.+\.py",
    r"docs/.+\.(md|png)",
    r"src/nodecast/(.+\.(py|html|css|js)|py\.typed|paper/published\.csv)",
    r"tests/.+\.py",
    r"tests/frozen/format-\d+/[^/]+\.(nodecast|npz)",
    WEIGHTS,
]


def problems(sizes: dict[str, int]) -> list[str]:
    found = []
    for name, size in sizes.items():
        most = MOST_WEIGHT_BYTES if re.fullmatch(WEIGHTS, name) else MOST_BYTES
        if not any(re.fullmatch(pattern, name) for pattern in BELONGING):
            found.append(f"{name} is stray. Move it out of the checkout, or list its kind in .ci/check_files.py.")
        elif size > most:
            found.append(f"{name} has {size:,} bytes, and the limit is {most:,}.")
    if len(weights := [name for name in sizes if re.fullmatch(WEIGHTS, name)]) > 1:
        found.append(f"The package ships one weights file, not {len(weights)}: {', '.join(weights)}.")
    return found


if __name__ == "__main__":
    names = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], text=True)
    found = problems({name: Path(name).stat().st_size for name in names.split("\0") if Path(name).is_file()})
    sys.exit("\n".join(found) or 0)
