import pytest

from tests.support.world import World


@pytest.fixture
def world(repo, monkeypatch):
    return World(repo, monkeypatch)
