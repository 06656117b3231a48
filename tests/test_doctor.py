import pytest

from packager.commands.doctor import judge_git
from tests.support.commands import passing


@pytest.mark.parametrize(
    ("version", "platform", "states"),
    [
        ("git version 2.33.1.windows.1", "win32", ["ok", "warning"]),
        ("git version 2.34.0.windows.1", "win32", ["ok", "ok"]),
        ("git version 2.33.1", "linux", ["ok", "ok"]),
        ("git version 2.25.1", "linux", ["missing", "ok"]),
    ],
)
def test_git_versions(version, platform, states):
    assert [reading.state for reading in judge_git(version, platform)] == states


@pytest.mark.container
def test_filters_and_engine_memory(entry, monkeypatch):
    def states(*flags):
        return {check["name"]: check["state"] for check in passing("doctor", *flags).json["checks"]}

    assert (states()["LFS filters"], states("-C", entry)["LFS filters"], states()["Docker engine"]) == (
        "warning",
        "ok",
        "ok",
    )
    monkeypatch.setenv("RLSUBMIT_MEMORY", "100TB")
    assert states()["engine memory"] == "warning"
