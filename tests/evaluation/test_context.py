"""What a build is sent depends on the commit alone, and is what `docker build` would send."""

import io
import os
import tarfile

import pytest

from packager.images.context import write_context
from packager.images.dockerignore import read_dockerignore
from packager.images.recipe import recipe_for
from packager.repo.export import exported
from packager.repo.git import find_repository
from packager.repo.snapshot import take_snapshot
from packager.settings import Settings
from tests.support.commands import commit, git, run, write
from tests.support.training import build

NAMES = ["a.txt", "A.TXT", "Data/x", "data/x", "data/keep", "data/sub/a.txt", "sub/data/x", "b+c", "temp1", "temp12"]
IGNORE_FILES = [
    "data\n*.txt\n",
    "Data/\n/sub\n  temp?  \n# a.txt\n",
    "**/*.txt\nb+c\n",
    "data/**\n!data/keep\n",
    "*\n!**/x\n!temp[0-9]\n",
    "*/x\n./data/../temp12\n[^a].TXT\n",
    "**/data\n!data/sub\n",
]


@pytest.mark.container
@pytest.mark.parametrize("lines", IGNORE_FILES)
def test_dockerignore_is_read_as_docker_reads_it(lines, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_BUILDKIT", "0")
    files = dict.fromkeys(NAMES, "") | {".dockerignore": lines, "Dockerfile": "FROM python:3.11-slim\nCOPY . /sent\n"}
    image = build(f"rlsubmit-tests/ignored:{IGNORE_FILES.index(lines)}", files)
    sent = run("docker", "run", "--rm", "--network=none", image, "find", "/sent", "-type", "f", "-printf", "%P\n")
    write(tmp_path, files)
    is_ignored = read_dockerignore(tmp_path)
    assert {name for name in NAMES if not is_ignored(name)} == set(sent.split()) & set(NAMES)


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_modes_and_links_are_the_commits(entry, umask):
    (entry / "link").symlink_to("run.py")
    commit(entry)
    snapshot, context = take_snapshot(find_repository(entry), git(entry, "rev-parse", "HEAD")), io.BytesIO()
    wanted = {"run.sh": 0o755, "run.py": 0o644, "checkpoints": 0o755, "checkpoints/ckpt.2": 0o644}
    before = os.umask(umask)
    try:
        with exported(snapshot) as tree:
            assert {name: (tree / name).stat().st_mode & 0o777 for name in wanted} == wanted
            (tree / "run.py").chmod(0o755)  # As Windows shows every file.
            write_context(snapshot, tree, recipe_for(tree, Settings()), context)
    finally:
        os.umask(before)
    with tarfile.open(fileobj=context) as tar:
        assert {name: tar.getmember(name).mode for name in wanted} == wanted
        assert tar.getmember("link").linkname == "run.py"
