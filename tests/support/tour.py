"""One call of every command, on a tiny entry."""

from tests.support import tiny
from tests.support.commands import cli, commit, git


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
