import pytest


@pytest.fixture
def data(weekly, tmp_path):
    weekly.to_csv(tmp_path / "data.csv", index=False, date_format="%d/%m/%Y")
    return "data.csv"
