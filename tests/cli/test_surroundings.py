"""The commands in a shell, and their cache."""

import os
import shlex
import subprocess
import sys

import pytest

from nodecast.cli import cache


def test_an_output_may_be_a_log_a_pipe_or_a_process(data, tmp_path):
    forecast = f"{shlex.quote(sys.executable)} -m nodecast forecast {data} --horizon 2 --model last-value"
    script = f"""
        echo kept > log; {forecast} -o /dev/stdout >> log
        {forecast} -o /dev/stdout | cat > piped
        {forecast} -o >(cat > substituted); wait $!
    """
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, check=True)
    log, piped, substituted = ((tmp_path / name).read_bytes() for name in ("log", "piped", "substituted"))
    assert log == b"kept\n" + piped and piped == substituted and len(piped.splitlines()) == 7


@pytest.mark.parametrize("words", ["forecast -o", "forecast --report", "fit -o", "backtest -o", "network -o"])
def test_a_read_only_output_is_refused_before_anything_is_read(words, invoke, tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    (tmp_path / "out.csv").chmod(0o444)
    result = invoke(*words.split(), "out.csv", "missing.csv", "--horizon", 2)
    assert result.returncode == 1 and "read-only" in result.stderr


def test_an_unusable_cache_folder_does_not_end_a_fit(command, data, tmp_path):
    unusable = tmp_path / data / "cache"  # below a file
    words = ["forecast", data, "--horizon", 2, "--model", "gru", "--option", "epochs=1"]
    result = command(*words, XDG_CACHE_HOME=str(unusable), JAX_COMPILATION_CACHE_DIR=str(unusable))
    assert result.returncode == 0 and len(result.stdout.splitlines()) == 7 and "Traceback" not in result.stderr


def test_the_cache_keeps_what_was_used_last(tmp_path):
    (tmp_path / "fit").mkdir()
    for name, (read, written) in {"old": (1, 1), "fit/old": (2, 2), "read again": (9, 0), "new": (0, 5)}.items():
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (read, written))
    cache.trim((tmp_path, tmp_path / "missing"), 250)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"read again", "new"}
