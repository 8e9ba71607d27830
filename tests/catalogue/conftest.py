import pytest
from taxonomy_copy import makers, write_copy


@pytest.fixture
def taxonomy(tmp_path):
    return write_copy(tmp_path / "taxonomy")


@pytest.fixture
def maker(monkeypatch, tmp_path):
    with makers(monkeypatch, tmp_path / "cache") as server:
        yield server
