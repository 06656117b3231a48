"""One call of every command, on tiny entries."""

import sys

from tests.support import tiny
from tests.support.archives import BOT, tar_of
from tests.support.commands import cli, commit, git, write
from tests.support.field import write_contest
from tests.support.project import make_project


def keys(value, prefix=""):
    """Every key in a JSON document, as `smoke.returns`."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, prefix)}
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in {prefix + name} | keys(item, f"{prefix}{name}.")}
    return set()


def tour(folder):
    """Yields a name and a result for each call."""
    run = tiny.make_run(folder / "run")
    entry = tiny.make_entry(folder / "entry", run)
    git(folder, "init", "--quiet", "--bare", "remote.git")
    git(entry, "remote", "add", "origin", (folder / "remote.git").as_uri())
    yield "inspect", cli("inspect", run)
    yield "strip", cli("strip", run, folder / "out")
    yield "init", cli("init", run, "-C", entry)
    yield "pack", cli("pack", run, "-C", entry, "--all", "--engine", "docker")
    yield "check", cli("check", "-C", entry)
    yield "check of several", cli("check", "--repos", entry)
    yield "build", cli("build", "-C", entry)
    yield "smoke", cli("smoke", "-C", entry, "--engine", "docker")
    yield "run", cli("run", "-C", entry, "--engine", "docker")
    yield "push", cli("push", "-C", entry)
    yield "doctor", cli("doctor", "-C", entry)
    yield "clean", cli("clean")
    yield "wrong usage", cli("pack", run, "-C", entry, "--memory", "lots")
    yield "a failing pack", cli("pack", run, "-C", entry, "--engine", "docker", "--min-return", 99)
    git(entry, "remote", "set-url", "origin", (folder / "absent.git").as_uri())
    yield "a remote that is gone", cli("push", "-C", entry)
    commit(entry, {"add_count_ckpt.1.gz": "x"})
    yield "a failing check", cli("check", "-C", entry)
    yield "fix", cli("fix", "-C", entry, "--yes")


def later_tour(folder):
    """The commands and forms that came with the second release."""
    entry = make_project(folder, "load")
    run, local = folder / "run", ("--engine", "local")
    own = ("--policy", "own_policy:load", "--environment", "game:make")
    yield "record", cli("record", run, "agent.trace", "--python", sys.executable, *own)
    yield "pack", cli("pack", run, "-C", entry, "--all", "--reference", "agent.trace", *local)
    yield "history", cli("history", "-C", entry)
    yield "compare", cli("compare", "submission-v1", f"{run}@1", "-C", entry, "--episodes", 3, *local)
    yield "score", cli("score", entry, "--settings", write_contest(folder), "--out", "scores", *local)
    yield "check of a file", cli("check", tar_of({"main.py": BOT}))
    yield "smoke of a file", cli("smoke", "submission.tar.gz", "--environment", "connectx", "--episodes", 2)
    write(folder, {"policy.bin": "x"})
    yield "a failing export", cli("export", "policy.bin", "policy.onnx", "-C", entry, *local)
