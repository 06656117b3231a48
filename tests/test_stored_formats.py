"""Files that a release wrote must open whole in every later one. The samples are never edited."""

import json
import shutil

import pytest

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, read_manifest
from packager.settings import KEYS, Settings, load_settings
from tests.support import ROOT
from tests.support.commands import cli, fingerprint, passing, write
from tests.support.project import make_project

SAMPLES = ROOT / "tests" / "samples" / "version-1"


def test_settings_of_version_1(monkeypatch):
    monkeypatch.delenv("RLSUBMIT_BUILD_NETWORK", raising=False)
    settings = load_settings((SAMPLES / "rlsubmit.toml").read_bytes())
    assert (settings.checkpoints, settings.memory) == (("checkpoints", "second/checkpoints"), 10_200_547_328)
    assert (settings.variables, settings.rules) == ({"LEVEL": "3"}, {"over-4gib": "off"})
    # The sample sets every key of its release. `limits.image = "none"` is also the default.
    fields = [KEYS[key][0] for key in json.loads((SAMPLES / "interface.json").read_text())["settings"]]
    assert [name for name in fields if getattr(settings, name) == getattr(Settings(), name)] == ["max_image"]


@pytest.mark.parametrize("name", ["dopamine-jax", "tf-agents"])
def test_checkpoints_of_version_1(name, tmp_path):
    assert not passing("strip", SAMPLES / name, "out").rules
    assert read_manifest(DiskFolder(SAMPLES / name)).format == name
    assert fingerprint(tmp_path / "out").keys() == fingerprint(SAMPLES / name).keys()
    assert (tmp_path / "out" / MANIFEST_FILE).read_bytes() == (SAMPLES / name / MANIFEST_FILE).read_bytes()


def test_a_stored_score_is_not_played_again(tmp_path):
    shutil.copytree(SAMPLES.parent / "score-1", tmp_path, dirs_exist_ok=True)
    result = passing("score", "entry", "--settings", "contest.toml", "--out", "out", "--engine", "local").json
    assert result["played"] == 0 and result["leaderboard"][0]["returns"] == [51, 35, 36]


@pytest.mark.container
def test_a_stored_reference_is_played_whole(tmp_path):
    entry = make_project(tmp_path, "load")
    result = passing("pack", "run", "-C", entry, "--all", "--reference", SAMPLES.parent / "reference-1" / "agent.trace")
    assert result.json["reference"]["steps"] == 300 and not result.rules
    assert "-differs" not in str(result.json["not_checked"])


def with_manifest(tmp_path, **changes):
    folder = shutil.copytree(SAMPLES / "dopamine-jax", tmp_path / "packed")
    write(folder, {MANIFEST_FILE: json.dumps(json.loads((folder / MANIFEST_FILE).read_text()) | changes)})
    return cli("strip", folder, "out")


def test_a_newer_manifest_is_refused(tmp_path):
    result = with_manifest(tmp_path, version=2)
    assert result.code == 2 and result.json["error"]["fix"] == "Upgrade rlsubmit."


@pytest.mark.parametrize(
    "changes",
    [
        *(
            {"files": [{"path": path, "size": 1, "sha256": ""}]}
            for path in ("../x", "/etc/x", "a\\..\\..\\x", "C:x", ".git/config")
        ),
        {"prefix": "../../x"},
        {"iteration": "2"},
        {"tensors": [None]},
        {"dropped": ["x" * 2**24]},
    ],
)
def test_a_bad_manifest_is_a_finding(tmp_path, changes):
    assert with_manifest(tmp_path, **changes).errors == {"manifest-invalid"}
