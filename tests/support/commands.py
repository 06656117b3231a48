"""Running rlsubmit, git and the shell."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass

from typer.testing import CliRunner

from packager.cli.app import app

RLSUBMIT = [sys.executable, "-I", "-m", "packager"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rules(self):
        return {finding["rule"] for finding in self.json["findings"]}

    @property
    def errors(self):
        return {finding["rule"] for finding in self.json["findings"] if finding["severity"] == "error"}

    @property
    def unchecked(self):
        return " ".join(gap["what"] for gap in self.json["not_checked"])

    def finding(self, rule):
        found = [finding for finding in self.json["findings"] if finding["rule"] == rule]
        assert found, self.out
        return found[0]

    def __repr__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"


def text(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return Result(result.exit_code, result.stdout, result.stderr)


def cli(*arguments):
    return text(*arguments, "--format", "json")


def passing(*arguments):
    result = cli(*arguments)
    assert result.code == 0 and result.json["ok"], result.out
    return result


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    assert result.returncode == 0, f"{command}\n{result.stdout[-3000:]}\n{result.stderr[-6000:]}"
    return result.stdout.strip()


def git(repository, *arguments, **options):
    return run("git", "-C", repository, *arguments, **options)


def shell(command):
    return run("bash", "-c", command)


def commit(repository, files=None):
    write(repository, files or {})
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "--allow-empty", "-m", "Change")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def fingerprint(folder, skip=(".git",)):
    """Every file's content and mode."""
    return {
        path.relative_to(folder).as_posix(): (hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_mode)
        for path in folder.rglob("*")
        if path.is_file() and path.relative_to(folder).parts[0] not in skip
    }


def state(repository):
    """All that a failed command must leave as it was."""
    return git(repository, "for-each-ref"), git(repository, "ls-files", "--stage"), fingerprint(repository)


def skip_or_fail(reason):
    import pytest

    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def rows(table, *in_ci):
    """A table's cases, or a list's names, as parameters. Those not in `in_ci` run only in `make test-matrix`."""
    import pytest

    if isinstance(table, list):
        table = {name: name for name in table}
    assert set(in_ci) <= set(table)
    return [
        pytest.param(case, id=name, marks=[] if name in in_ci else pytest.mark.matrix) for name, case in table.items()
    ]
