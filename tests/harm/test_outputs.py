"""No command replaces a file that rlsubmit did not write, or that has changed since."""

import shutil
import sys
import tarfile

import pytest

from packager.commands import pack as pack_command
from packager.lean.image import lean_files
from packager.settings import Settings
from tests.support import ROOT, field, tiny
from tests.support.archives import npz
from tests.support.commands import cli, commit, fingerprint, git, passing, shell, state, write
from tests.support.project import SOURCES, make_project

pytestmark = pytest.mark.slow
LOCAL = ("--engine", "local")
POLICY = ("--policy", "own_policy:load", "--environment", "game:make")
OUR_NAMES = """
    Dockerfile Dockerfile.full requirements.txt requirements-lean.txt requirements-pins.txt requirements-no-deps.txt
    requirements-export.txt run.py main.py preset.py .dockerignore .gitlab-ci.yml .github/workflows/rlsubmit.yml
    submission.zip submission.tar.gz report.html policy.onnx agent.trace checkpoints/ckpt.2 config/bindings.gin
    checkpoints/rlsubmit-manifest.json stand_ins/game.py out/results/notes.txt out/leaderboard.html
    out/leaderboard.json out/leaderboard.csv .git/hooks/pre-commit
""".split()  # noqa: SIM905


@pytest.fixture
def project(tmp_path, monkeypatch):
    make_project(tmp_path / "project", "load")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def pack(*flags):
    return cli("pack", "run", "-C", "entry", "--all", *LOCAL, *flags)


@pytest.mark.matrix
def test_every_command_that_writes_among_her_own_files(tmp_path):
    tiny.make_run(tmp_path / "run")
    field.write_contest(tmp_path)
    git(tmp_path, "init", "--quiet")
    write(tmp_path, {**SOURCES, **{name: f"# Her own {name}\n" for name in OUR_NAMES}})
    write(tmp_path, {"requirements.txt": "numpy\ngymnasium\n", "Dockerfile": "FROM python:3.11-slim\n"})
    hers = {name: one for name, one in fingerprint(tmp_path, skip=()).items() if not name.startswith(".git/")}
    codabench, kaggle = ("--profile", "codabench"), ("--profile", "kaggle")

    for code, *command in (
        (0, "init", "run", *POLICY, "--python", sys.executable, "--ci", "github", "--hook"),
        (0, "init", "--ci", "gitlab"),
        (2, "strip", "run", "checkpoints"),
        (2, "strip", "run", "out"),
        (2, "record", "run", "agent.trace"),
        (2, "export", "run", "policy.onnx", *LOCAL),
        (2, "pack", "run", *LOCAL, "--report", "report.html"),
        (2, "pack", "run", *LOCAL, "--lean"),
        (2, "pack", "run", *LOCAL, *codabench),
        (2, "pack", "run", *LOCAL, *kaggle),
        (0, "pack", "run", *LOCAL),
        (0, "pack", "run", *LOCAL, "--no-lean", "--iteration", 1),
        (2, "smoke", *LOCAL, "--report", "report.html"),
        (2, "run", *LOCAL, "--report", "report.html"),
        (0, "compare", "run@1", "run@2", "--episodes", 2, *LOCAL),
        (0, "fix", "--yes"),
        (2, "score", "contest", "--settings", "contest/contest.toml", "--out", "out", *LOCAL),
        (0, "init", "run", *kaggle, "--policy", "own_policy:load", "--environment", "connectx"),
    ):
        result = cli(*command)
        assert result.code == code, (command, result.out)
        now = fingerprint(tmp_path, skip=())
        assert [name for name in hers if now.get(name) != hers[name]] == [], command
    assert (tmp_path / ".git/hooks/pre-commit").read_text().startswith("# Her own")


@pytest.mark.parametrize(
    ("output", "command"),
    [
        ("report.html", ["pack", "run", "-C", "entry", "--all", *LOCAL, "--report", "report.html"]),
        ("a.zip", ["pack", "run", "-C", "entry", "--all", *LOCAL, "--profile", "codabench", "--archive", "a.zip"]),
        ("trace", ["record", "run", "trace", "-C", "entry", "--python", sys.executable]),
        ("stripped/ckpt.2", ["strip", "run", "stripped"]),
        ("entry/checkpoints/ckpt.2", ["pack", "run", "-C", "entry", "--all", *LOCAL]),
    ],
)
def test_an_output_is_replaced_until_she_changes_it(project, output, command):
    passing(*command)
    passing(*command)
    changed = (project / output).read_bytes() + b"Her change"
    write(project, {output: changed})
    refused = cli(*command)
    assert refused.code == 2 and "--force" in refused.json["error"]["fix"]
    assert (project / output).read_bytes() == changed
    passing(*command, "--force")
    assert b"Her change" not in (project / output).read_bytes()


def test_an_archive_is_known_by_its_tag_on_any_machine(project, monkeypatch, tmp_path):
    assert pack("--profile", "codabench").code == 0
    monkeypatch.setattr("packager.system.guard.cache_folder", lambda: tmp_path / "another cache")
    assert pack("--profile", "codabench", "--iteration", 1).code == 0


def test_force_never_reaches_into_the_run(project):
    write(project, {"run/notes.html": "hers", "run/backup.zip": "hers", "loose/model.npz": npz()})
    (project / "link.html").symlink_to("run/notes.html")
    before = fingerprint(project)
    for result in (
        pack("--force", "--report", "run/notes.html"),
        pack("--force", "--report", "link.html"),
        pack("--force", "--report", "run/checkpoints/new.html"),
        cli("pack", "run/checkpoints/ckpt.2", "-C", "entry", "--force", "--report", "run/notes.html"),
        pack("--force", "--profile", "codabench", "--archive", "run/backup.zip"),
        cli("record", "run", "run/checkpoints/ckpt.0", "--force", "-C", "entry"),
        cli("record", "loose/model.npz", "loose/model.npz", "--force", "-C", "entry"),
        cli("strip", "run", "run/logs", "--force"),
    ):
        assert result.code == 2 and "training run" in result.json["error"]["message"], result.out
    assert fingerprint(project) == before


def test_a_forced_strip_keeps_her_other_files(run, tmp_path):
    passing("strip", run, "out", "--iteration", 1)
    write(tmp_path, {"out/notes.txt": "hers"})
    passing("strip", run, "out", "--force")
    passing("strip", run, "clean")
    assert fingerprint(tmp_path / "out").keys() == {"notes.txt", *fingerprint(tmp_path / "clean")}


@pytest.mark.parametrize("name", ["entry/game.py", "entry/rules.py", "entry/submission.zip", "report.html"])
def test_a_file_that_she_writes_while_pack_runs(project, name, monkeypatch):
    write(project, {"game.py": "import rules\n" + SOURCES["game.py"], "rules.py": ""})
    check = pack_command._check

    def check_while_she_works(*arguments):
        write(project, {name: "Her afternoon's work"})
        return check(*arguments)

    monkeypatch.setattr(pack_command, "_check", check_while_she_works)
    result = pack("--profile", "codabench", "--report", "report.html", "--force")
    assert result.code == 2 and "changed while rlsubmit was running" in result.json["error"]["message"]
    assert (project / name).read_text() == "Her afternoon's work" and not git("entry", "tag")


@pytest.mark.parametrize("name", ["Dockerfile", "requirements-lean.txt"])
def test_her_edit_of_a_lean_file_is_not_reverted(entry, run, name):
    files = lean_files(entry, "3.11", {"numpy": "2.0.0"}, Settings())
    commit(entry, {**files, "Dockerfile.full": (entry / "Dockerfile").read_bytes(), name: files[name] + b"# Hers\n"})
    before = state(entry)
    assert (
        name in cli("pack", run, "-C", entry, *LOCAL, "--no-lean").json["error"]["message"] and state(entry) == before
    )
    write(entry, files)
    passing("pack", run, "-C", entry, *LOCAL, "--no-lean")


def test_a_hook_that_she_edited(entry):
    passing("init", "--hook", "-C", entry)
    hook = entry / ".git" / "hooks" / "pre-push"
    hook.write_text(hook.read_text() + "make lint\n")
    assert cli("init", "--hook", "-C", entry).code == 2 and hook.read_text().endswith("make lint\n")


def test_a_leaderboard_that_she_edited(tmp_path):
    shutil.copytree(ROOT / "tests" / "samples" / "score-1", tmp_path, dirs_exist_ok=True)
    command = ("score", "entry", "--settings", "contest.toml", "--out", "out", *LOCAL)
    passing(*command)  # The sample's files are the first release's, which kept no ledger.
    passing(*command)
    write(tmp_path, {"out/leaderboard.csv": "With her remarks"})
    assert cli(*command).code == 2 and (tmp_path / "out/leaderboard.csv").read_text() == "With her remarks"
    passing(*command, "--force")


HER_SCRIPT = "def prepare(seen):\n    return seen\n\nif __name__ == '__main__':\n    raise SystemExit('Training.')\n"


@pytest.mark.parametrize(
    ("entry", "flags"),
    [
        (".", []),
        pytest.param("../entry", [], marks=pytest.mark.matrix),
        pytest.param("../entry", ["--entry", "play.py"], marks=pytest.mark.matrix),
        pytest.param("../entry", ["--profile", "codabench"], marks=pytest.mark.matrix),
    ],
)
def test_her_run_py_and_ours_both_survive(entry, flags, tmp_path, monkeypatch):
    play = "import game, rlsubmit_eval\nrlsubmit_eval.play(rlsubmit_eval.load_policy(), game.make())\n"
    files = {**SOURCES, "game.py": "from run import prepare\n" + SOURCES["game.py"], "run.py": HER_SCRIPT}
    write(tiny.make_run(tmp_path / "project" / "run").parent, {**files, "play.py": play})
    monkeypatch.chdir(tmp_path / "project")
    for _ in range(2):
        passing("init", "run", *POLICY, "--python", sys.executable, "-C", entry, *flags)
    passing("pack", "run", "-C", entry, *LOCAL)
    assert git(entry, "show", "submission-v1:run.py") == HER_SCRIPT.strip()


def test_a_run_py_that_is_imported_only_later(project):
    write(project, {"game.py": "from run import prepare\n" + SOURCES["game.py"], "run.py": HER_SCRIPT})
    shell(pack().finding("stale-copy")["fix"].partition(": ")[2] + " && sed -i s/run.py/rlsubmit_run.py/ entry/run.sh")
    assert pack().code == 0 and (project / "entry" / "run.py").read_text() == HER_SCRIPT


@pytest.mark.container
def test_her_main_py_and_ours_both_reach_kaggle(tmp_path):
    policy = """
import os, numpy as np
from main import prepare
def load(folder):
    kernel = np.load(os.path.join(folder, "model.npz"))["kernel"]
    def act(observation):
        scores = (np.array(prepare(observation.board)) + 1) @ kernel
        return int(max((c for c in range(7) if not observation.board[c]), key=lambda c: scores[c]))
    return act
"""
    write(tmp_path, {"model.npz": npz(), "main.py": HER_SCRIPT, "mine.py": policy})
    passing("init", "model.npz", "--policy", "mine:load", "--profile", "kaggle", "--environment", "connectx")
    passing("pack", "model.npz")
    with tarfile.open("submission.tar.gz") as archive:
        assert archive.extractfile("own_main.py").read().decode() == HER_SCRIPT == (tmp_path / "main.py").read_text()
