"""Files that a release wrote must open whole in every later one. The samples are never edited."""

import json
import shutil

import pytest

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, read_manifest
from packager.contest.digest import contest_digest, name_in_the_digest
from packager.settings import Settings, load_settings
from tests.support import ROOT
from tests.support.commands import cli, fingerprint, passing, write
from tests.support.project import make_project

SAMPLES = ROOT / "tests" / "samples" / "version-1"


def test_settings_of_version_1(monkeypatch):
    monkeypatch.delenv("RLSUBMIT_BUILD_NETWORK", raising=False)
    settings = load_settings((SAMPLES / "rlsubmit.toml").read_bytes())
    values, defaults = settings.values(), Settings().values()
    assert values["checkpoint.paths"] == ("checkpoints", "second/checkpoints")
    assert values["evaluation.memory"] == 10_200_547_328
    assert (values["evaluation.variables"], settings.rules) == ({"LEVEL": "3"}, {"over-4gib": "off"})
    # The sample sets every key of its release. `limits.image = "none"` is also the default.
    keys = json.loads((SAMPLES / "interface.json").read_text())["settings"]
    assert [key for key in keys if values[key] == defaults[key]] == ["limits.image"]


def test_stored_scores_are_found_under_any_settings():
    """The digest is the one that ad430fd gave."""
    later_keys = b"""
        [archive]
        game = "connectx"
        function = "a:b"
        vendor = ["a==1"]
        packages = ["b"]
        exclude = ["c"]
        [policy]
        paths = ["src"]
        folder = "src"
        [contest]
        environment = "a:b"
        requirements = ["a"]
        include = ["data"]
        seeds = [1]
        memory = "2GB"
        image = "python"
        challenge_id = "c"
    """
    settings = load_settings((SAMPLES / "rlsubmit.toml").read_bytes() + later_keys)
    assert contest_digest(settings, {}) == "3d810cdc7eed2481"
    names = list(map(name_in_the_digest, settings.values()))
    assert len(names) == len(set(names))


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


@pytest.mark.slow
def test_a_stored_score_comes_out_the_same_when_it_is_played_again(tmp_path):
    shutil.copytree(SAMPLES.parent / "score-1", tmp_path, dirs_exist_ok=True)
    result = passing("score", "entry", "--settings", "contest.toml", "--out", "anew", "--engine", "local").json
    assert result["played"] == 1 and result["leaderboard"][0]["returns"] == [51, 35, 36]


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
