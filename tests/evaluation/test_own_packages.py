"""Entries that install a package of their own."""

import pytest

from tests.support.tiny import PLAY, RESTORE

PACKAGE = {"lib/pyproject.toml": '[project]\nname = "prep"\nversion = "1"\n', "lib/src/prep.py": "SCALE = 1\n"}


@pytest.mark.slow
@pytest.mark.parametrize("engine_name", ["local"])
@pytest.mark.parametrize("line", ["./lib", "-e ./lib"])
@pytest.mark.matrix
def test_the_local_engine_installs_this_commits_version(smoke, line, engine_name):
    script = "import prep\nassert prep.SCALE == 1\n" + RESTORE + PLAY
    first = smoke(script, files={**PACKAGE, "requirements-no-deps.txt": line})
    assert first.code == 0 and "could read this machine's files" in first.out
    assert (
        "AssertionError" in smoke(script, files={"lib/src/prep.py": "SCALE = 2\n"}).finding("agent-crashed")["message"]
    )


@pytest.mark.container
def test_an_editable_install_in_the_image(smoke, entry):
    files = {
        "setup.py": "import setuptools\nsetuptools.setup(name='mine', version='1', py_modules=['tiny_agent'])\n",
        "Dockerfile": (entry / "Dockerfile").read_text() + "RUN pip install --user -e .\n",
    }
    assert smoke("assert os.path.exists('mine.egg-info')\n" + RESTORE + PLAY, files=files).code == 0
