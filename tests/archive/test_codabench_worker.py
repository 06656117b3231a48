"""`smoke FILE.zip` starts a program as Codabench's worker does."""

import zipfile

import pytest

from tests.support.archives import zip_of
from tests.support.commands import cli, write

AGENT = {"metadata": "", "submission/__init__.py": "def make_agent():\n    return 7\n"}
INGESTION = """
import os, sys, helper
assert os.getcwd() == "/app/program" and "PYTHONPATH" not in os.environ
assert sys.argv[1:] == ["/app/input_data", "/app/output", "/app/ingested_program"]
sys.path.append(sys.argv[3])
import submission
with open(sys.argv[2] + "/score", "w") as file:
    file.write(open(sys.argv[1] + "/map").read() * submission.make_agent())
"""
COMMAND = "python3 $ingestion_program/ingestion.py $input $output $submission_program"


def container(test):
    return pytest.mark.slow(pytest.mark.container(test))


@container
@pytest.mark.parametrize("folder", ["", "kit"], ids=["as a command", "as a folder with metadata"])
def test_a_contests_own_program_runs_as_it_is_written(tmp_path, folder):
    write(tmp_path / folder, {"ingestion.py": INGESTION, "helper.py": "", "metadata.yaml": f"command: {COMMAND}\n"})
    write(tmp_path, {"input_data/map": "#"})
    result = cli("smoke", zip_of(AGENT), "--command", folder or COMMAND)
    assert result.code == 0, result


@container
def test_the_zip_is_not_on_pythons_path(tmp_path):
    write(tmp_path, {"kit/ingestion.py": "import submission\n"})
    result = cli("smoke", zip_of(AGENT), "--command", "python kit/ingestion.py")
    assert "sys.path.append" in result.finding("agent-crashed")["fix"]


@container
@pytest.mark.parametrize(
    ("source", "flags", "errors", "words"),
    [
        ("def make_agent():\n    pass\n", [], set(), "own ingestion program"),
        ("open('metadata')\n", [], {"agent-crashed"}, "FileNotFoundError"),
        ("(make_agent := print)\n", [], {"agent-crashed"}, "This is Python 3.7"),
        ("(make_agent := print)\n", ["--image", "python:3.11-slim"], set(), "imported"),
    ],
)
def test_a_function_is_imported_from_another_folder(source, flags, errors, words):
    result = cli(
        "smoke", zip_of({**AGENT, "submission/__init__.py": source}), "--function", "submission:make_agent", *flags
    )
    assert result.errors == errors and words in result.out


def with_a_script(command):
    with zipfile.ZipFile("submission.zip", "w") as archive:
        script = zipfile.ZipInfo("play.sh")
        script.create_system, script.external_attr = 3, 0o100755 << 16
        archive.writestr(script, '#!/bin/sh\ntest -f run.py && touch "$1/done"\n')
        archive.writestr("run.py", "import subprocess\nsubprocess.check_call(['./play.sh', '/app/output'])\n")
        archive.writestr("metadata.yaml", f"command: {command}\n")
    return "submission.zip"


@container
def test_the_zips_own_command_runs_and_nothing_in_it_is_executable():
    assert cli("smoke", with_a_script("sh $program/play.sh $output")).code == 0
    assert "No file is executable" in cli("smoke", with_a_script("python run.py")).finding("agent-crashed")["fix"]


@pytest.mark.parametrize(
    ("command", "severities"),
    [
        ("python $program/run.py $input", []),
        ("./play.sh", ["error"]),
        ("python3 /app/program/main.py", ["error"]),
        ("python run.py: [", ["warning"]),
    ],
)
def test_check_reads_the_metadata(command, severities):
    assert [one["severity"] for one in cli("check", with_a_script(command)).json["findings"]] == severities


def test_check_names_syntax_that_the_default_image_cannot_read():
    result = cli("check", zip_of({"agent.py": "pass\n(make := print)\n"}))
    assert result.code == 0 and result.finding("version-drift")["line"] == 2
