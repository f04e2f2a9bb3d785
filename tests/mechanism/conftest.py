from unittest import mock

import pytest

import nodecast as nc


@pytest.fixture(scope="session")
def plain_auto():
    """`auto` with only the slow candidates that are named. Ridges hold no mechanism, and treat every node alike."""

    def fit(*arguments, slow=(), **settings):
        with mock.patch.multiple("nodecast.pipeline.choice", QUICK=("last-value", "ridge"), SLOW=slow):
            return nc.fit(*arguments, **settings)

    return fit
