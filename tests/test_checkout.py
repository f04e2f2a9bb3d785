import runpy
from pathlib import Path

import pytest

problems = runpy.run_path(str(Path(__file__).parent.parent / ".ci" / "check_files.py"))["problems"]
SOUND = {"README.md": 900, "src/nodecast/prior/weights.safetensors": 5_000_000, "docs/paper/figure2.png": 90_000}


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [
        ("w.csv", 10, "stray"),
        ("scratch.py", 10, "stray"),
        ("src/nodecast/data/cases.csv", 10, "stray"),
        ("docs/paper/figure2.png", 1_000_001, "limit is 1,000,000"),
        ("src/nodecast/prior/weights.safetensors", 5_000_001, "limit is 5,000,000"),
        ("src/nodecast/prior/older.safetensors", 10, "one weights file"),
    ],
)
def test_large_and_stray_files_are_refused(name, size, words):
    assert not problems(SOUND)
    (problem,) = problems(SOUND | {name: size})
    assert name in problem and words in problem
