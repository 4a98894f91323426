import pytest
from archives import exporter


@pytest.fixture
def archive(tfprof, monkeypatch):
    return exporter(tfprof, monkeypatch)
