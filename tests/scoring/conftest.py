import numpy as np
import pytest

from tests.support import field


@pytest.fixture(scope="session")
def trained(tmp_path_factory, _isolated):
    return field.make_base(tmp_path_factory.mktemp("trained"), np.eye(4, 2))


@pytest.fixture(scope="session")
def weak(tmp_path_factory, _isolated):
    """It looks at the two numbers that do not matter."""
    return field.make_base(tmp_path_factory.mktemp("weak"), np.eye(4, 2)[::-1])


@pytest.fixture
def contest(tmp_path):
    return field.write_contest(tmp_path)
