import pytest

import nodecast as nc


@pytest.fixture
def read(tmp_path):
    def read(text, name="data.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return nc.read(tmp_path / name, **options)

    return read
