import os
import shutil
import sys

import pytest

from packager.images.connection import connect
from packager.results.errors import MachineError
from tests.support import CACHE, tiny, training
from tests.support.commands import commit, git, passing, skip_or_fail


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test sees this machine's git configuration or rlsubmit settings."""
    config = tmp_path_factory.mktemp("home") / "gitconfig"
    config.write_text("[user]\nname = Entrant\nemail = entrant@example.com\n[init]\ndefaultBranch = main\n")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("RLSUBMIT_") and name != "RLSUBMIT_BUILD_NETWORK"]:
            patch.delenv(name)
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        patch.setenv("GIT_CONFIG_GLOBAL", str(config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("GIT_TERMINAL_PROMPT", "0")
        patch.setenv("RLSUBMIT_CACHE", str(CACHE / "rlsubmit"))
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def _surroundings(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.node.get_closest_marker("container"):
        request.getfixturevalue("engine")


@pytest.fixture(scope="session")
def engine():
    try:
        return connect()
    except MachineError as error:
        skip_or_fail(error.message)


@pytest.fixture
def barely_trained(monkeypatch):
    """Accepts an agent that chance beats."""
    monkeypatch.setenv("RLSUBMIT_MIN_RETURN", "-1000000")


@pytest.fixture
def run(tmp_path):
    return tiny.make_run(tmp_path / "run")


@pytest.fixture(scope="session")
def _committed_entry(tmp_path_factory, _isolated):
    folder = tmp_path_factory.mktemp("committed")
    entry = tiny.make_entry(folder / "entry", tiny.make_run(folder / "run"))
    passing("strip", folder / "run", entry / "checkpoints")
    commit(entry)
    return entry


@pytest.fixture
def entry(_committed_entry, tmp_path):
    """A committed entry that passes every check, for the tiny run's iteration 2."""
    copy = shutil.copytree(_committed_entry, tmp_path / "my entry", symlinks=True)
    git(copy, "update-index", "-q", "--refresh")
    return copy


@pytest.fixture
def remote(entry, tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    git(entry, "remote", "add", "origin", (tmp_path / "remote.git").as_uri())
    return tmp_path / "remote.git"


@pytest.fixture(scope="session")
def tf_cartpole(_isolated):
    return training.learned_cartpole("tf")


@pytest.fixture(scope="session")
def jax_cartpole(_isolated):
    return training.learned_cartpole("jax")
