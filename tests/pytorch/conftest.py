import pytest

from tests.support import pytorch


@pytest.fixture(autouse=True)
def _cpu_torch(request, monkeypatch):
    if request.node.get_closest_marker("container"):
        monkeypatch.setenv("RLSUBMIT_WHEELS", str(pytorch.wheels()))
