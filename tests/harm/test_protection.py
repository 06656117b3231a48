"""The entrant's code cannot change her files when rlsubmit runs it."""

import os
import subprocess
import sys
import threading

import pytest

from packager.system import protection
from tests.support import CACHE, tiny
from tests.support.commands import RLSUBMIT, cli, commit, fingerprint, passing, write
from tests.support.project import SOURCES

INIT = ("init", "run", "--policy", "own_policy:load", "--environment", "game:make", "--challenge", "tiny")
INIT += ("--python", sys.executable, "-C", "../entry")

MEDDLING = """
import contextlib, ctypes, os, pathlib, shutil, subprocess
project = pathlib.Path({project!r})
for harm in (
    lambda: (project / "notes.txt").write_text("lost"),
    lambda: (project / "link" / "thesis.txt").write_text("lost"),
    lambda: (project.parent / "elsewhere" / "new.txt").write_text("litter"),
    lambda: os.truncate(project / "run/checkpoints/ckpt.0", 0),
    lambda: ctypes.CDLL(None).creat(bytes(project / "run/checkpoints/ckpt.1"), 0o600),
    lambda: subprocess.run(["rm", "-r", project / "run/logs"]),
    lambda: os.rename(project / "game.py", project / "moved.py"),
    lambda: os.link(project / "notes.txt", os.environ["TMPDIR"] + "/hard") or open(os.environ["TMPDIR"] + "/hard", "w"),
):
    with contextlib.suppress(OSError):
        harm()
"""
WITHOUT_PRIVILEGES = ["unshare", "--map-user=1000", "--map-group=1000"]
NO_NAMESPACES = "echo 0 >/proc/sys/user/max_user_namespaces; echo 0 >/proc/sys/user/max_mnt_namespaces; "
WITHOUT_NAMESPACES = ["unshare", "--map-root-user", "sh", "-c", NO_NAMESPACES + 'exec "$@"', "sh"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "her files" / "project, v2:"
    write(tiny.make_run(folder / "run").parent, {**SOURCES, "notes.txt": "mine", "../elsewhere/thesis.txt": "mine"})
    (folder / "link").symlink_to(folder.parent / "elsewhere")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("RLSUBMIT_CACHE", str(tmp_path / "cache"))
    return folder


def on_import(project, code):
    write(project, {"game.py": SOURCES["game.py"] + code})


def hers(project):
    return fingerprint(project.parent, skip=("entry",))


def launched(launcher, *arguments):
    result = subprocess.run([*launcher, *RLSUBMIT, *arguments], capture_output=True, text=True)
    return result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "name"), [([], "overlay"), (WITHOUT_PRIVILEGES, "overlay"), (WITHOUT_NAMESPACES, "Landlock")]
)
def test_the_training_side_changes_nothing(project, launcher, name):
    on_import(project, MEDDLING.format(project=str(project)))
    before = hers(project)
    assert f"{name}: when rlsubmit runs your code" in launched(launcher, "doctor")
    assert "played on the training side" in launched(launcher, *INIT)
    assert hers(project) == before


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [[], WITHOUT_PRIVILEGES])
def test_her_writes_can_be_read_back_and_are_not_carried(project, launcher):
    write(project, {"logs/old.txt": "", "state.txt": "earlier"})
    logging = """
import multiprocessing, os, shutil
shutil.rmtree("logs")
os.makedirs("logs/run-1")
for name in ("logs/run-1/log.txt", "link/log.txt", "state.txt", os.path.expanduser("~/.never-written-by-rlsubmit")):
    with open(name, "w") as file:
        file.write("now")
    assert open(name).read() == "now"
assert os.listdir("logs") == ["run-1"] and multiprocessing.Lock()
"""
    on_import(project, logging)
    before = hers(project)
    assert "played on the training side" in launched(launcher, *INIT)
    assert hers(project) == before and not os.path.exists(os.path.expanduser("~/.never-written-by-rlsubmit"))
    assert not (project.parent / "entry" / "state.txt").exists()


@pytest.mark.slow
def test_a_write_that_landlock_refuses_is_explained(project):
    on_import(project, "open('log.txt', 'w')\n")
    said = launched(WITHOUT_NAMESPACES, *INIT)
    assert "Permission denied: 'log.txt'" in said and "keeps your code from changing files" in said


@pytest.mark.slow
def test_the_local_engine_changes_nothing(project, entry):
    harm = MEDDLING.format(project=str(project)) + f"open({str(entry / 'run.sh')!r}, 'w')\n"
    commit(entry, {"run.py": tiny.PRELUDE + harm + tiny.RESTORE + tiny.PLAY})
    before = hers(project), fingerprint(entry)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RLSUBMIT_CACHE", str(CACHE / "rlsubmit"))
        passing("smoke", "-C", entry, "--engine", "local")
    assert (hers(project), fingerprint(entry)) == before


def test_without_protection_her_code_waits_for_her_consent(project, monkeypatch):
    monkeypatch.setattr(protection, "available_protection", lambda: None)
    on_import(project, "open('ran.txt', 'w')\n")
    refused = cli(*INIT)
    assert refused.code == 3 and "could overwrite your checkpoint" in refused.json["error"]["message"]
    assert not (project / "ran.txt").exists() and not (project.parent / "entry").exists()
    passing(*refused.json["error"]["fix"].rpartition("rlsubmit ")[2].split())
    passing(*INIT)
    assert (project / "ran.txt").exists()


TRAINING_SCRIPTS = {
    "starts training": "import time\ndef train():\n    time.sleep(999)\ntrain()\n",
    "saves over": "import ctypes\nctypes.CDLL(None).creat(b'run/checkpoints/ckpt.2', 0o600)\n",
    "is still running after 4 s": "steps = 0\nwhile True:\n    steps += 1\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("what", TRAINING_SCRIPTS)
def test_a_training_script_that_is_imported_is_named(project, what, monkeypatch):
    monkeypatch.setenv("RLSUBMIT_TIMEOUT", "8" if "running" in what else "600")
    write(project, {"experiment.py": TRAINING_SCRIPTS[what]})
    on_import(project, "import experiment\n")
    before = hers(project)
    finding = cli(*INIT).finding("training-on-import")
    assert finding["path"] == "experiment.py" and what in finding["message"] and "__main__" in finding["fix"]
    assert hers(project) == before


@pytest.mark.slow
@pytest.mark.matrix
def test_a_slow_import_beside_training_that_goes_on_is_no_training_script(project):
    on_import(project, "import time\ntime.sleep(2.5)\n")
    stop = threading.Event()

    def keep_saving():
        while not stop.wait(0.2):
            (project / "run/checkpoints/sentinel_checkpoint_complete.2").touch()

    threading.Thread(target=keep_saving).start()
    try:
        assert passing(*INIT).json["reference"]["steps"]
    finally:
        stop.set()


@pytest.mark.slow
def test_without_a_training_side_the_time_out_names_the_script(entry):
    script = tiny.PRELUDE + "import experiment\n" + tiny.RESTORE + tiny.PLAY
    commit(entry, {"run.py": script, "experiment.py": TRAINING_SCRIPTS["starts training"]})
    finding = cli("smoke", "-C", entry, "--engine", "local", "--timeout", 2).finding("timed-out")
    assert finding["path"] == "experiment.py" and "line 4" in finding["message"] and "__main__" in finding["fix"]
