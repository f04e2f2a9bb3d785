from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import nodecast as nc
from nodecast.files import replacing
from nodecast.forecasters.registry import MODELS, spec_of
from nodecast.pipeline.model_file import SHARED_CLASSES
from nodecast.storage import codec

FROZEN = Path(__file__).parent.with_name("frozen")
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
    path.write_bytes(whole.replace(b'"format":"2"', b'"format":"9"'))
    with pytest.raises(nc.NodecastError, match=r"format 9.*Upgrade"):
        nc.load(path)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
