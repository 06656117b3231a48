import pytest

from tests.support import tiny
from tests.support.commands import cli, commit


@pytest.fixture(
    params=[pytest.param("docker", marks=pytest.mark.container), pytest.param("local", marks=pytest.mark.slow)]
)
def engine_name(request):
    return request.param


@pytest.fixture
def smoke(entry, request):
    """Commit a script as the entry's run.py, and judge it. The engine is Docker unless the test has `engine_name`."""
    name = request.getfixturevalue("engine_name") if "engine_name" in request.fixturenames else "docker"

    def judge(script=tiny.RESTORE + tiny.PLAY, *flags, files=None):
        commit(entry, {"run.py": tiny.PRELUDE + script, **(files or {})})
        return cli("smoke", "-C", entry, "--engine", name, *flags)

    return judge
