from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import nodecast as nc
from nodecast.files import replacing
from nodecast.forecasters.registry import MODELS, spec_of
from nodecast.pipeline.model_file import SHARED_CLASSES
from nodecast.storage import codec
from nodecast.storage.migrations import FORMAT
from nodecast.storage.records import ClassTable

FROZEN = Path(__file__).parent.with_name("frozen")
STAMP = f'"format":"{FORMAT}"'.encode()
# Bridged values no longer pass for calm ones, which widens these intervals a little.
MENDED = {("format-1", "uneven", "quantiles")}


@pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
@pytest.mark.parametrize(
    "path", sorted(FROZEN.glob("format-*/*.nodecast")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_files_of_every_released_format_give_their_stored_answers(path):
    from frozen.make import answers

    expected = np.load(path.with_suffix(".npz"))
    given = answers(path.stem, nc.load(path))
    assert set(given) == set(expected)
    for name, values in given.items():
        mended = (path.parent.name, path.stem, name) in MENDED
        np.testing.assert_allclose(values, expected[name], rtol=1e-2 if mended else 2e-3, atol=2e-4, err_msg=name)


def test_the_frozen_files_hold_every_class_that_a_model_can():
    names = set(SHARED_CLASSES).union(*(spec_of(model).stores for model in MODELS))
    outlines = "".join(codec.read_metadata(path)["tree"] for path in FROZEN.glob("format-*/*.nodecast"))
    assert {name for name in names if f'"class": "{name}"' not in outlines} == set()


def test_cut_off_damaged_foreign_and_newer_files(counts_model, tmp_path):
    path = tmp_path / "model"
    counts_model.save(path)
    whole = path.read_bytes()
    foreign = safetensors.numpy.save({"x": np.ones(3)})
    for content in (whole[:-9], whole[:40], b"", b"date,a\n", whole[:-1] + bytes([whole[-1] ^ 1]), foreign):
        path.write_bytes(content)
        with pytest.raises(nc.NodecastError, match="not a nodecast model file, or it is damaged"):
            nc.load(path)
    path.write_bytes(whole.replace(STAMP, b'"format":"9"'))
    with pytest.raises(nc.NodecastError, match=r"format 9.*Upgrade"):
        nc.load(path)


@dataclass
class Small:
    values: np.ndarray


@dataclass
class Grown:
    values: np.ndarray
    label: str = "new"


def test_an_array_that_two_parts_share_is_stored_once(tmp_path):
    shared, table = np.arange(50_000.0), ClassTable([{"Thing": Small}])
    codec.write(tmp_path / "file", (Small(shared), Small(shared + 1), Small(shared)), table)
    assert (tmp_path / "file").stat().st_size < 2.1 * shared.nbytes
    np.testing.assert_array_equal([part.values[1] for part in codec.read(tmp_path / "file", table)], [1, 2, 1])


def test_a_new_field_takes_its_default_and_a_lost_one_is_not_dropped(tmp_path):
    small, grown = (ClassTable([{"Thing": cls}]) for cls in (Small, Grown))
    codec.write(tmp_path / "small", Small(np.arange(3)), small)
    codec.write(tmp_path / "grown", Grown(np.arange(3)), grown)
    assert codec.read(tmp_path / "small", grown).label == "new"
    with pytest.raises(KeyError, match="no field"):
        codec.read(tmp_path / "grown", small)
    with pytest.raises(KeyError, match="not in the table"):
        codec.read(tmp_path / "small", ClassTable([]))


@pytest.mark.parametrize(("old", "new"), [(b'"F64"', b'"I64"'), (b"[2,3]", b"[3,2]"), (STAMP, b'"format":"1"')])
def test_the_checksum_covers_types_shapes_and_the_format(old, new, tmp_path):
    path, table = tmp_path / "file", ClassTable([{"Thing": Small}])
    codec.write(path, Small(np.ones((2, 3))), table)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match="checksum"):
        codec.read(path, table)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
