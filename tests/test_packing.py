import shutil

import pytest

from tests.support import tiny
from tests.support.commands import cli, commit, fingerprint, git, passing, shell, state, text, write

pytestmark = pytest.mark.slow
LOCAL = ("--engine", "local")


@pytest.fixture
def fresh(run, tmp_path):
    """An entry just after `init`, with no commit."""
    return tiny.make_entry(tmp_path / "fresh é", run)


def own_files_added(entry):
    git(entry, "add", "run.py", "tiny_agent.py", "Dockerfile", "requirements.txt", "requirements-no-deps.txt")
    return entry


def test_first_pack_then_nothing_then_new_weights(fresh, run):
    write(own_files_added(fresh), {"notes.txt": "mine"})
    git(fresh, "config", "core.fileMode", "false")
    result = passing("pack", run, "-C", fresh, *LOCAL)
    assert (result.json["tag"], result.json["left_out"]) == ("submission-v1", ["notes.txt"])
    assert git(fresh, "status", "--porcelain") == "?? notes.txt"
    assert git(fresh, "rev-parse", "submission-v1^{}") == git(fresh, "rev-parse", "main") == result.json["commit"]
    assert "no image was built" in git(fresh, "cat-file", "tag", "submission-v1")
    passing("check", "submission-v1", "-C", fresh, "--strict")

    before = state(fresh)
    again = text("pack", run, "-C", fresh, *LOCAL)
    assert again.code == 0 and "Nothing changed since submission-v1" in again.out and state(fresh) == before
    assert again.out.endswith("Next: rlsubmit push submission-v1 -C 'fresh é'\n")

    write(fresh, {"run.py": (fresh / "run.py").read_text() + "# Edited.\n"})
    assert passing("pack", run, "-C", fresh, *LOCAL, "--iteration", 1, "--all").json["tag"] == "submission-v2"
    assert not git(fresh, "status", "--porcelain", "--ignored")
    assert "ckpt.2" not in git(fresh, "ls-files") and "Edited" in git(fresh, "show", "submission-v2:run.py")


@pytest.mark.parametrize(
    ("files", "flags", "code"),
    [
        ({"run.py": "print('untrained')"}, [], 1),
        ({"aicrowd.json": "{"}, [], 1),
        ({"aicrowd.json": '{"challenge_id": "your-challenge-id"}'}, ["--strict"], 1),
        ({}, ["--tag", "v1"], 1),
        ({}, ["--tag", "submission-old"], 2),
        ({}, ["--tag", "a..b"], 2),
        ({}, ["--push"], 2),
        ({}, ["--memory", "lots"], 2),
        ({}, ["--report", "run.py"], 2),
        ({}, ["--dry-run"], 0),
    ],
)
def test_without_a_pass_nothing_changes(entry, run, files, flags, code):
    git(entry, "tag", "submission-old")
    write(entry, {"staged": "x"})
    git(entry, "add", "staged")
    write(entry, {"staged": "and edited", **files})
    before = state(entry)
    result = cli("pack", run, "-C", entry, *LOCAL, "--iteration", 1, *flags)
    assert result.code == code and not result.json.get("tag") and state(entry) == before


def test_an_untracked_module_is_named(fresh, run):
    git(own_files_added(fresh), "rm", "--cached", "tiny_agent.py")
    assert cli("pack", run, "-C", fresh, *LOCAL).finding("agent-crashed")["path"] == "tiny_agent.py"


def test_an_untracked_script_is_named_without_a_build(fresh, run):
    git(own_files_added(fresh), "rm", "--cached", "run.py")
    result = cli("pack", run, "-C", fresh, *LOCAL)
    assert [step["name"] for step in result.json["steps"]] == ["seed", "strip", "check"]
    shell(result.finding("replay-not-overridden")["fix"])
    passing("pack", run, "-C", fresh, *LOCAL)


@pytest.mark.parametrize("tracked", [False, True])
def test_the_repository_is_the_training_folder(run, tracked):
    training = fingerprint(run)
    if tracked:
        git(run, "init", "-q")
        commit(run)
    own_files_added(tiny.make_entry(run, run))
    for iteration in (2, 1):
        passing("pack", run, "-C", run, *LOCAL, "--all", "--iteration", iteration)
    assert fingerprint(run).items() >= training.items()
    files = git(run, "ls-files").splitlines()
    assert "evaluation/checkpoints/ckpt.1" in files and not [f for f in files if f.startswith(("checkpoints", "logs"))]
    assert not git(run, "status", "--porcelain")


def test_training_that_went_on_in_the_packed_folder(entry, run):
    shutil.copytree(run / "checkpoints", entry / "checkpoints", dirs_exist_ok=True)
    training = fingerprint(entry / "checkpoints")
    commit(entry, {"run.py": tiny.PRELUDE + tiny.RESTORE + tiny.PLAY})
    assert not passing("pack", entry, "-C", entry, *LOCAL).rules
    assert (
        fingerprint(entry / "checkpoints") == training
        and "evaluation/checkpoints" in (entry / "rlsubmit.toml").read_text()
    )


def test_an_ensemble_needs_every_member_restored(entry, run):
    passing("strip", run, entry / "second", "--iteration", 0)
    script = tiny.PRELUDE + "rlsubmit_eval.install()\nagent = Agent()\nrlsubmit_eval.restore(agent, 'checkpoints')\n"
    write(entry, {"rlsubmit.toml": '[checkpoint]\npaths = ["checkpoints", "second"]\n', "run.py": script + tiny.PLAY})
    assert cli("pack", run, "-C", entry, *LOCAL).code == 2
    flags = ("pack", run, "-C", entry, *LOCAL, "--iteration", 1, "--into")
    assert "second" in cli(*flags, "checkpoints").finding("agent-not-restored")["message"]
    write(entry, {"run.py": script + "rlsubmit_eval.restore(Agent(), 'second')\n" + tiny.PLAY})
    assert not passing(*flags, "checkpoints").json["left_out"]
    passing(*flags, "second")
    assert "second/ckpt.1" in git(entry, "ls-files") and not git(entry, "status", "--porcelain")


def test_another_checkpoint_is_untracked_unless_its_rule_is_lowered(entry, run):
    commit(entry, {"teacher/ckpt.0": (run / "checkpoints" / "ckpt.0").read_bytes()})
    settings = (entry / "rlsubmit.toml").read_text()
    for rules, tracked in (('[rules]\nstale-checkpoint = "off"\n', True), ("", False)):
        write(entry, {"rlsubmit.toml": settings + rules})
        passing("pack", run, "-C", entry, *LOCAL)
        assert bool(git(entry, "ls-files", "teacher")) == tracked and (entry / "teacher" / "ckpt.0").exists()


def test_an_edited_runtime_is_kept_and_an_absent_one_is_written(entry, run):
    runtime = (entry / "rlsubmit_eval.py").read_text()
    write(entry, {"rlsubmit_eval.py": runtime + "MINE = 1\n"})
    assert "was edited" in passing("pack", run, "-C", entry, *LOCAL).json["notes"][0]
    assert "MINE" in (entry / "rlsubmit_eval.py").read_text()
    (entry / "rlsubmit_eval.py").unlink()
    passing("pack", run, "-C", entry, *LOCAL)
    assert (entry / "rlsubmit_eval.py").read_text() == runtime


def test_pack_and_push_where_no_engine_answers(entry, run, remote, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    result = passing("pack", run, "-C", entry, "--push", "--iteration", 1)
    assert result.json["smoke"]["engine"] == "local" and "local engine ran instead" in result.json["notes"][0]
    assert git(remote, "rev-parse", "submission-v1^{}") == result.json["commit"]


def test_a_merge_under_way_and_an_unknown_author(entry, run, monkeypatch):
    write(entry, {".git/MERGE_HEAD": git(entry, "rev-parse", "HEAD")})
    assert cli("pack", run, "-C", entry, *LOCAL).code == 2
    (entry / ".git" / "MERGE_HEAD").unlink()
    monkeypatch.setenv("GIT_AUTHOR_NAME", "")
    assert "user.name" in cli("pack", run, "-C", entry, *LOCAL).json["error"]["fix"]


@pytest.mark.parametrize(("keys", "flags"), [('"debug": true', []), ('"docker_build": false', ["--strict"])])
def test_nothing_is_built_once_the_verdict_is_settled(entry, run, keys, flags):
    write(entry, {"aicrowd.json": '{"challenge_id": "x", ' + keys + "}"})
    result = cli("pack", run, "-C", entry, "--engine", "local", *flags)
    assert result.code == 1 and [step["name"] for step in result.json["steps"]] == ["seed", "strip", "check"]
