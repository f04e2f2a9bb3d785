import os
from pathlib import Path

import pytest

import nodecast as nc
from nodecast.files import replacing, require_writable


def write(path, text):
    with replacing(path) as scratch:
        scratch.write_text(text)


def test_a_file_keeps_its_mode_and_its_link_and_may_have_the_longest_name(tmp_path):
    target, link = tmp_path / ("x" * 255), tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write(link, "new")
    assert (target.read_text(), target.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)
    assert set(tmp_path.iterdir()) == {target, link}


def test_a_descriptor_is_written_where_it_stands_and_only_on_success(tmp_path):
    with (tmp_path / "log").open("w") as log:
        print("first", file=log, flush=True)
        with pytest.raises(ZeroDivisionError), replacing(f"/dev/fd/{log.fileno()}") as scratch:
            scratch.write_text("half")
            raise ZeroDivisionError
        write(f"/dev/fd/{log.fileno()}", "second\n")
        print("third", file=log)
    assert (tmp_path / "log").read_text() == "first\nsecond\nthird\n"


def test_a_named_pipe_stays_one(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(tmp_path / "pipe", "through")
        assert reader.read() == "through" and (tmp_path / "pipe").is_fifo()


def test_what_cannot_be_written_is_refused_beforehand(tmp_path):
    (tmp_path / "frozen").touch(0o444)
    (tmp_path / "loop").symlink_to("loop")
    with (tmp_path / "frozen").open() as reader:
        for path, words in {
            "frozen": "read-only",
            ".": "it is a folder",
            "missing/out": "does not exist",
            "loop": "loop",
            f"/dev/fd/{reader.fileno()}": "Bad file descriptor",
        }.items():
            with pytest.raises(nc.NodecastError, match=words):
                require_writable(tmp_path / path)


def test_an_unwritable_folder_is_refused_beforehand(tmp_path, monkeypatch):
    def refusing(path, *arguments, **options):  # root, who runs the tests in CI, ignores a folder's mode
        raise PermissionError(13, "Permission denied", str(Path(path)))

    with monkeypatch.context() as patch, pytest.raises(nc.NodecastError, match=r"out\.csv: Permission denied"):
        patch.setattr(os, "open", refusing)
        require_writable(tmp_path / "out.csv")
