"""A file that git ignores, or that looks like a secret, enters an entry only by --include."""

import sys

import pytest

from tests.support import tiny
from tests.support.commands import cli, commit, git, passing, shell, write
from tests.support.project import SOURCES

pytestmark = pytest.mark.slow
PASSWORD = "c0rrect-horse"
POLICY = ("--policy", "own_policy:load", "--environment", "game:make", "--challenge", "tiny")
WATCHED = ("--python", sys.executable)
OPTIONAL = "import os\nif os.path.exists('local.json'):\n    open('local.json').close()\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tiny.make_run(tmp_path / "project" / "run").parent
    write(folder, {**SOURCES, ".gitignore": "local*\n", "local.json": f'{{"tracker_login": "ann:{PASSWORD}"}}'})
    monkeypatch.chdir(folder)
    return folder


def on_import(project, code):
    write(project, {"game.py": SOURCES["game.py"] + code})


def pack(entry, *flags):
    return cli("pack", "run", "-C", entry, "--engine", "local", *flags)


def is_committed(entry):
    return bool(git(entry, "log", "--all", "--oneline", f"-S{PASSWORD}"))


@pytest.mark.parametrize("entry", [".", "../entry"])
def test_an_ignored_file_that_the_entry_does_without(project, entry):
    on_import(project, OPTIONAL)
    git(project, "init", "--quiet")
    assert "git ignores it" in passing("init", "run", *POLICY, *WATCHED, "-C", entry).out
    assert pack(entry, "--no-reference").errors == {"private-file-needed"}
    result = pack(entry, "--all")
    assert result.code == 0 and "Left out" in result.out and not is_committed(entry)


@pytest.mark.parametrize("name", ["local.json", pytest.param(".env", marks=pytest.mark.matrix)])
def test_one_that_it_needs_stops_pack_until_it_is_included(project, name):
    write(project, {".env": f"PASSWORD={PASSWORD}"})
    on_import(project, f"print(open({name!r}).read())\n")
    passing("init", "run", *POLICY, *WATCHED, "-C", "../entry")
    result = pack("../entry", "--all")
    finding = result.finding("private-file-needed")
    assert finding["path"] == name and not git("../entry", "tag") and not (project.parent / "entry" / name).exists()

    shell(finding["fix"].partition(": ")[2])
    assert pack("../entry").code == 0 and is_committed("../entry")
    passing("check", "submission-v1", "-C", "../entry")


def test_a_password_that_the_training_side_prints_is_hidden(project):
    on_import(project, "raise ValueError(open('local.json').read())\n")
    result = cli("record", "run", "../trace", *POLICY[:4], *WATCHED)
    log = result.json["error"]["message"].rpartition("Its log: ")[2]
    with open(log) as file:
        assert all("tracker_login" in text and PASSWORD not in text for text in (result.out, file.read()))


def test_modules_gin_files_and_included_folders(project):
    files = {"local_keys.py": "", "local.gin": "", "levels/1.txt": "", "levels/local.txt": "", "levels/.env": ""}
    write(project, {**files, "local_main.gin": "include 'local.gin'\nimport local_keys\n"})
    result = passing("init", "run", "--gin", "local_main.gin", "--include", "levels", "-C", "../entry")
    copies = {name for name in result.json["written"] if name.startswith(("local", "levels", "config"))}
    assert copies == {"config/local_main.gin", "levels/1.txt", "levels/local.txt"}
    assert pack("../entry").errors == {"private-file-needed"}


def test_a_repository_around_the_project_that_ignores_all_of_it(project, tmp_path):
    git(tmp_path, "init", "--quiet")
    write(tmp_path, {".gitignore": "*\n"})
    on_import(project, OPTIONAL)
    written = passing("init", "run", *POLICY, *WATCHED, "-C", "../entry").json["written"]
    assert "game.py" in written and "local.json" not in written


def test_a_copy_whose_original_has_become_private(project):
    on_import(project, OPTIONAL)
    write(project, {".gitignore": "", "local.json": "{}"})
    assert "local.json" in passing("init", "run", *POLICY, *WATCHED, "-C", "../entry").json["written"]
    write(project, {".gitignore": "local.json\n", "local.json": PASSWORD})
    assert pack("../entry").errors == {"private-file-needed"}
    (project.parent / "entry" / "local.json").unlink()
    assert pack("../entry").code == 0 and not is_committed("../entry")


def test_neither_all_nor_git_add_lets_a_secret_in(entry, run):
    write(entry, {"passwords.txt": PASSWORD})
    git(entry, "add", ".")
    write(entry, {".env": PASSWORD, "notes.py": f"url = 'https://ann:{PASSWORD}@host'", "level.txt": ""})
    result = passing("pack", run, "-C", entry, "--engine", "local", "--all")
    assert result.json["left_out"] == [".env", "notes.py"] and not is_committed(entry)
    assert git(entry, "status", "--porcelain").split("\n") == ["A  passwords.txt", "?? .env", "?? notes.py"]


def test_her_ignored_list_of_packages(entry, run):
    assert pack(entry).code == 0
    git(entry, "rm", "--quiet", "--cached", "requirements.txt")
    commit(entry, {".gitignore": "requirements.txt\n", "requirements.txt": f"numpy  # {PASSWORD}\n"})
    assert "git ignores it" in passing("init", run, "-C", entry).out
    pack(entry, "--all")
    assert not is_committed(entry)
