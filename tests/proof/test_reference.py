"""Recording the reference: what starts it, what it leaves alone, and when it is recorded again."""

import shutil
import sys

import pytest

from packager.system.cache import BYTECODE
from tests.support.commands import cli, commit, fingerprint, git, passing, rows, run, write
from tests.support.project import REQUIREMENTS, SOURCES, make_numpy_project, make_project, pack

pytestmark = pytest.mark.container


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("RLSUBMIT_CACHE", str(tmp_path / "cache"))
    make_project(tmp_path / "project", "load")
    return tmp_path / "project"


@pytest.fixture
def python():
    return sys.executable


def starts(project):
    """Each start of the training interpreter leaves a log."""
    return len(list(project.parent.glob("cache/logs/*-reference-*")))


def test_a_second_pack_does_not_record_again(project, python):
    assert pack(project, "--python", python).json["reference"]["cached"] is False
    assert starts(project) == 2
    assert pack(project, "--python", python).json["reference"]["cached"] is True and starts(project) == 2


@pytest.mark.matrix
def test_an_environment_without_bytecode_gets_it_in_our_cache(project, tmp_path):
    pins = [line for line in REQUIREMENTS.split() if line.startswith(("numpy", "gym", "dm-env"))]
    run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, tmp_path / "venv")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", tmp_path / "venv", *pins)
    before = fingerprint(tmp_path / "venv")
    assert pack(project, "--python", tmp_path / "venv" / "bin" / "python").code == 0
    assert any("numpy" in path.parts for path in BYTECODE.folder.rglob("*.pyc"))
    assert fingerprint(tmp_path / "venv") == before and not list(project.glob("__pycache__"))


@pytest.mark.matrix
def test_an_edited_original_is_recorded_again(project, python):
    pack(project, "--python", python)
    write(project, {"game.py": SOURCES["game.py"].replace("scale=1.0", "scale=3.0")})
    result = pack(project, "--python", python)
    assert not result.json["reference"]["cached"] and result.json["renewed"] == ["game.py"] and not result.rules


@pytest.mark.matrix
def test_a_clone_starts_no_interpreter(project, python, monkeypatch):
    monkeypatch.chdir(project)
    passing("init", "run", "-C", "entry", "--python", python, "--policy", "own_policy:load")
    assert pack(project).json["reference"]["steps"] == 600
    assert str(python) not in git(project / "entry", "log", "-p", "--text")
    shutil.move(project / "entry", project / "original")
    git(project, "-c", "filter.lfs.process=git-lfs filter-process", "clone", "-q", "original", "entry")
    before, result = starts(project), pack(project)
    assert result.code == 0 and starts(project) == before
    assert [gap["why"] for gap in result.json["not_checked"] if "--python" in gap["why"]]


@pytest.mark.matrix
def test_a_run_that_was_trained_elsewhere(project, python, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    originals = ("--policy", "own_policy:load", "--environment", "game:make")
    passing("record", "run", tmp_path / "ref", "--python", python, *originals)
    (project / "game.py").unlink()
    assert not pack(project, "--reference", tmp_path / "ref", "--strict").rules
    assert "other weights" in pack(project, "--reference", tmp_path / "ref", "--iteration", 1).json["error"]["message"]
    commit(
        project / "entry", {"own_policy.py": SOURCES["own_policy.py"].replace("observation @", "abs(observation) @")}
    )
    assert pack(project, "--reference", tmp_path / "ref").errors == {"behaviour-differs"}
    assert "--no-reference" in str(pack(project, "--no-reference").json["not_checked"])


def test_a_training_side_that_fails(project, python, monkeypatch):
    monkeypatch.chdir(project)
    passing("init", "run", "-C", "entry", "--python", python, "--policy", "own_policy:load")
    write(project, {"game.py": "import unity_binary"})
    for flags in ([], ["--python", python]):
        result = pack(project, *flags)
        assert result.code == 2 and "unity_binary" in result.json["error"]["message"]
    assert pack(project, "--no-reference", "--keep-copy", "game.py").code == 0


SHIFTED = "shift = SHIFT\nreturn lambda observation: int(np.argmax((observation + [shift, 0, 0, 0]) @ kernel))"
LOOKS = {
    "a file that was absent": '0.3 * os.path.exists("tuning/shift")',
    "a folder's listing": '0.3 * (len(os.listdir("tuning")) > 1 if os.path.isdir("tuning") else 0)',
    "a variable": 'float(os.environ.get("SHIFT", 0))',
}


@pytest.mark.parametrize("look", rows(LOOKS, "a file that was absent"))
def test_whatever_it_looked_at_renews_it(look, python, tmp_path, monkeypatch):
    make_numpy_project(tmp_path, SHIFTED.replace("SHIFT", look, 1), "--python", python, files={"tuning/notes": ""})
    write(tmp_path, {"unrelated.txt": ""})
    result = pack(tmp_path)
    assert result.code == 0 and result.json["reference"]["cached"]
    write(tmp_path, {"tuning/shift": ""})
    monkeypatch.setenv("SHIFT", "0.3")
    assert pack(tmp_path).errors == {"behaviour-differs"}


@pytest.mark.parametrize("content", [b"", b"not gzip", b"\x1f\x8b\x08\x00"])
def test_a_file_that_is_no_reference(project, python, content, tmp_path):
    write(tmp_path, {"mine": content})
    assert pack(project, "--reference", tmp_path / "mine").code == 2
    assert cli("record", project / "run", "mine", "--python", python, "-C", project / "entry").code == 2
    assert (tmp_path / "mine").read_bytes() == content


@pytest.mark.matrix
def test_a_competitions_own_environment_is_not_compared(project, python):
    write(project / "entry", {"game.py": SOURCES["game.py"].replace("scale=1.0", "scale=3.0")})
    settings = (project / "entry" / "rlsubmit.toml").read_text() + '[environment]\ncommand = ["true"]\n'
    write(project / "entry", {"rlsubmit.toml": settings})
    result = pack(project, "--python", python)
    assert result.code == 0 and "environment-differs" in result.unchecked and "behaviour" not in result.unchecked


@pytest.mark.matrix
def test_a_seed_gives_the_same_returns(tmp_path):
    entry = make_project(tmp_path, "load_sampling")
    write(entry, {"own_policy.py": SOURCES["own_policy.py"].replace("8 * ", "4 * ")})
    first = passing("pack", tmp_path / "run", "-C", entry, "--all", "--seed", 7, "--episodes", 8).json["smoke"][
        "returns"
    ]
    again, other = (passing("run", "-C", entry, "--seed", n, "--episodes", 8).json["smoke"]["returns"] for n in (7, 8))
    assert again == first and other != first and other[:7] == first[1:]
