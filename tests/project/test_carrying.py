"""What `init` carries from a project, and how `pack` keeps it current."""

import shutil
import sys

import pytest

from tests.support import tiny
from tests.support.commands import cli, commit, fingerprint, git, passing, state, text, write
from tests.support.project import SOURCES, make_project

POLICY = ("--policy", "own_policy:load", "--environment", "game:make")
LOCAL = ("--engine", "local")
GAME = SOURCES["game.py"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    make_project(tmp_path / "project", "load")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A project that has no entry yet."""
    write(tiny.make_run(tmp_path / "project" / "run").parent, SOURCES)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def pack(*flags):
    return cli("pack", "run", "-C", "entry", "--all", *LOCAL, *flags)


def init(*flags, entry="entry"):
    return passing("init", "run", "-C", entry, "--challenge", "tiny", *flags)


@pytest.mark.slow
def test_a_changed_original_is_renewed_with_what_it_now_imports(project):
    assert pack().code == 0
    write(project, {"game.py": "import rules\n" + GAME, "rules.py": ""})
    result = pack()
    assert result.json["renewed"] == ["game.py"] and not git(project / "entry", "status", "--porcelain")
    assert git(project / "entry", "diff", "--name-only", "submission-v1", "submission-v2") == "game.py\nrules.py"
    assert "renewed" not in pack().json


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--dry-run"], ["--min-return", 99]])
@pytest.mark.matrix
def test_a_pack_that_makes_no_tag_renews_nothing(project, flags):
    write(project, {"game.py": GAME + "# new\n"})
    before = state(project / "entry")
    assert pack(*flags).json["renewed"] == ["game.py"] and state(project / "entry") == before
    assert pack().json["renewed"] == ["game.py"]


@pytest.mark.slow
def test_an_edited_copy_is_shipped_with_a_note(project):
    write(project / "entry", {"game.py": GAME + "# mine\n"})
    assert "in the entry alone" in pack().out
    assert git(project / "entry", "show", "submission-v1:game.py").endswith("# mine")


@pytest.mark.slow
@pytest.mark.parametrize("kept", ["# mine", "# new"])
def test_changed_on_both_sides(project, kept):
    write(project, {"game.py": GAME + "# new\n", "entry/game.py": GAME + "# mine\n"})
    before, result = state(project / "entry"), pack()
    assert result.errors == {"stale-copy"} and state(project / "entry") == before
    assert "rm entry/game.py" in result.finding("stale-copy")["fix"]
    if kept == "# new":
        (project / "entry" / "game.py").unlink()
    assert pack(*["--keep-copy", "game.py"] * (kept == "# mine")).code == 0
    assert git(project / "entry", "show", "HEAD:game.py").endswith(kept) and pack().code == 0


@pytest.mark.slow
def test_other_line_ends_are_no_change(project):
    write(project, {"game.py": GAME + "# new\n", "entry/game.py": GAME.replace("\n", "\r\n")})
    assert pack().json["renewed"] == ["game.py"]


@pytest.mark.slow
def test_an_entry_that_knows_no_origins_is_told_how_to(project, entry):
    write(project, {"agent.gin": "a.b = 2\n"})
    commit(entry, {"config/agent.gin": "a.b = 1\n"})
    (note,) = [note for note in passing("pack", "run", "-C", entry, *LOCAL).json["notes"] if "renew" in note]
    assert "rlsubmit init run --gin FILE" in note
    assert not init("--gin", "agent.gin", entry=entry).json["ready"]
    assert cli("pack", "run", "-C", entry, *LOCAL).errors == {"stale-copy"}


def test_a_gin_file_that_has_vanished_stops_pack(project):
    write(project, {"agent.gin": ""})
    init("--gin", "agent.gin")
    (project / "agent.gin").rename(project / "v2.gin")
    assert pack().errors == {"stale-copy"}
    init("--gin", "v2.gin")
    assert 'gin_files = ["config/v2.gin"]' in (project / "entry" / "rlsubmit.toml").read_text()


@pytest.mark.parametrize("started_in", [".", "src"])
def test_files_in_the_repository_are_used_in_place(bare, started_in, monkeypatch):
    files = {"configs/a.gin": "include 'configs/b.gin'\nimport lib.net\n", "configs/b.gin": "", "lib/net.py": ""}
    write(bare / started_in, files)
    monkeypatch.chdir(bare / started_in)
    written = passing("init", bare / "run", "--gin", "configs/a.gin", "-C", bare).json["written"]
    assert not [name for name in written if name.endswith((".gin", "net.py"))]
    assert f'["{started_in}/configs/a.gin"]'.replace("./", "") in (bare / "rlsubmit.toml").read_text()


@pytest.mark.slow
@pytest.mark.matrix
def test_training_that_started_in_a_folder_of_the_entry(project, monkeypatch):
    entry = project / "entry"
    for name in (*SOURCES, ".git/rlsubmit/origins.json"):
        (entry / name).unlink()
    write(entry / "src", {**SOURCES, "game.py": GAME + "open('level.txt').close()\n", "level.txt": "", "notes.py": ""})
    monkeypatch.chdir(entry / "src")
    passing("init", project / "run", *POLICY, "--python", sys.executable, "-C", entry)
    assert "differs" not in passing("pack", project / "run", "-C", entry, *LOCAL).unchecked
    assert git(entry, "ls-files", "src", "game.py").split() == ["src/game.py", "src/level.txt", "src/own_policy.py"]


READS = """
import importlib, os, tomlkit
import numpy
importlib.import_module("plug" + "ins.wind")
numpy.load(os.path.join("data", "mean.npy"))
def later():
    import matplotlib, seldom
"""
PLUGIN = "import os\nopen(os.path.join(os.path.dirname(__file__), 'wind.txt')).close()\n"


@pytest.mark.slow
def test_watching_shows_what_to_carry(bare):
    files = {"plugins/__init__.py": "", "plugins/wind.py": PLUGIN, "plugins/wind.txt": "", "plugins/unused.py": ""}
    write(bare, {"game.py": GAME + READS, "seldom.py": "", "data/other.npy": "", **files})
    tiny.np.save(bare / "data" / "mean.npy", [1])
    result = init(*POLICY, "--python", sys.executable)
    carried = set(fingerprint(bare / "entry")) & set(fingerprint(bare, skip=("entry",)))
    assert carried == {"game.py", "own_policy.py", "seldom.py", "data/mean.npy", *files} - {"plugins/unused.py"}
    pins = (bare / "entry" / "requirements.txt").read_text()
    assert "tomlkit==" in pins and "gymnasium==" in pins and result.json["ready"]
    assert not [name for name in ("matplotlib", "jax", "tensorflow", "pytest") if name in pins]


@pytest.mark.slow
@pytest.mark.matrix
def test_a_package_that_is_newly_used_is_pinned(bare):
    init(*POLICY, "--python", sys.executable)
    write(bare, {"game.py": GAME + "import tomlkit\n"})
    assert pack("--strict").code == 0 and "tomlkit==" in git(bare / "entry", "show", "HEAD:requirements.txt")


@pytest.mark.slow
def test_nothing_large_secret_or_outside_is_carried_unasked(bare, tmp_path):
    token = "ghp_" + "a" * 36
    write(
        bare, {"big.bin": bytes(6 * 2**20), ".env": "A=1", "login.json": token, "../shared.txt": "", "../far.txt": ""}
    )
    (bare / "link.txt").symlink_to(tmp_path / "far.txt")
    names = ["big.bin", ".env", "login.json", "../shared.txt", "link.txt"]
    write(bare, {"game.py": GAME + f"for name in {names}:\n    open(name).close()\n"})
    result = init(*POLICY, "--python", sys.executable)
    assert result.out.count("was not carried") == 5 and not result.json["ready"] and token not in result.out
    assert not [name for name in names if (bare / "entry" / name.removeprefix("../")).exists()]

    write(bare, {"game.py": GAME + "assert len(open('big.bin', 'rb').read()) > 2**22\n"})
    assert init("--include", "big.bin").json["ready"] and pack("--strict").code == 0
    assert "big.bin" in git(bare / "entry", "lfs", "ls-files") and not git(bare / "entry", "status", "--porcelain")


def test_without_python_gin_and_imports_are_followed(bare):
    gin = "import lib.wrappers\nw.stats = 'data/stats.npz'\nw.map = \"maps/gone.json\"\nw.game = 'ALE/Pong-v5'\n"
    files = {"lib/wrappers.py": "from . import sizes\nimport shapely, cv2", "lib/sizes.py": "", "data/stats.npz": ""}
    write(bare, {"a.gin": gin, "extra.py": "", "levels/1.txt": "", **files})
    result = init("--gin", "a.gin", "--import", "extra", "--include", "levels")
    assert {*files, "extra.py", "levels/1.txt"} <= set(result.json["written"]) and not result.json["ready"]
    missing = [note.split(",")[0] for note in result.json["notes"] if "Could not find" in note]
    assert missing == ["Could not find the module shapely", "Could not find maps/gone.json"]
    assert 'imports = ["extra"]' in (bare / "entry" / "rlsubmit.toml").read_text()


@pytest.mark.parametrize(
    "flags", [["--include", "absent"], ["--include", "."], ["--import", "a/b.py"], ["--command", "'"]]
)
def test_bad_flags_change_nothing(bare, flags):
    result = text("init", "run", *POLICY, "-C", "entry", *flags)
    assert result.code == 2 and flags[0] in result.err and not (bare / "entry").exists()


@pytest.mark.slow
def test_a_project_that_has_moved(project, tmp_path):
    moved = shutil.move(project, tmp_path / "moved")
    assert "stale-copy" in passing("pack", moved / "run", "-C", moved / "entry", "--all", *LOCAL).unchecked
