from contextlib import closing

import pytest

from tests.support import temporal
from tests.support.scratch import Scratch


@pytest.fixture
def repo(tmp_path):
    scratch = Scratch(tmp_path)
    yield scratch
    scratch.close()


@pytest.fixture(scope="session")
def temporal_server(tmp_path_factory):
    temporal.require()
    with closing(temporal.TemporalServer(tmp_path_factory.mktemp("temporal"))) as server:
        yield server.start()
