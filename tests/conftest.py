import pytest

from tests.support.scratch import Scratch


@pytest.fixture
def repo(tmp_path):
    scratch = Scratch(tmp_path)
    yield scratch
    scratch.close()
