"""What commit 2dda75c released must keep working. The samples were written by that commit, and are never edited."""

import importlib.util
import inspect
import json
import tarfile

import pytest
import typer

from packager.cli.app import app
from packager.play.loader import loader_source
from packager.repo.git import Repository
from packager.results.findings import RULES
from packager.settings import KEYS
from packager.trainers import TRAINERS
from tests.support import ROOT
from tests.support.commands import cli, git, passing, write
from tests.support.tour import keys, tour

SAMPLES = ROOT / "tests" / "samples" / "version-1"
RELEASED = json.loads((SAMPLES / "interface.json").read_text())
PARTS = {trainer.name: [trainer.loader] for trainer in TRAINERS}


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_commands_and_flags(name):
    root, released = typer.main.get_command(app), RELEASED["commands"][name]
    parameters = (root.commands[name] if name else root).params
    options = [parameter for parameter in parameters if parameter.param_type_name == "option"]
    assert [p.metavar for p in parameters if p not in options] == released["arguments"]
    assert {flag for option in options if option.is_flag for flag in option.opts} >= set(released["switches"])
    assert {flag for option in options if not option.is_flag for flag in option.opts} >= set(released["options"])
    assert not [option.name for option in options if option.required]


def test_rules_and_settings():
    assert set(RULES) >= set(RELEASED["rules"]) and set(KEYS) >= set(RELEASED["settings"])


@pytest.mark.container
def test_exit_codes_and_json_keys(tmp_path):
    results = dict(tour(tmp_path))
    assert {name: result.code for name, result in results.items()} == {
        name: call["exit_code"] for name, call in RELEASED["calls"].items()
    }
    for name, call in RELEASED["calls"].items():
        assert set(call["keys"]) - keys(results[name].json) == set(), name


def test_exit_codes_of_a_bug_and_an_interrupt(entry, monkeypatch):
    for error, code in ((ZeroDivisionError, 70), (KeyboardInterrupt, 130)):

        def fail(*arguments, error=error, **options):
            raise error

        monkeypatch.setattr(Repository, "attempt", fail)
        assert cli("check", "-C", entry).code == code


@pytest.mark.parametrize("trainer", RELEASED["runtime"])
def test_the_runtimes_functions(trainer, tmp_path):
    write(tmp_path, {"rlsubmit_eval.py": loader_source(PARTS[trainer])})
    spec = importlib.util.spec_from_file_location("rlsubmit_eval", tmp_path / "rlsubmit_eval.py")
    runtime = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(runtime)
    assert issubclass(runtime.RestoreError, RuntimeError)
    for name, released in RELEASED["runtime"][trainer].items():
        if released is not None:
            parameters = list(inspect.signature(getattr(runtime, name)).parameters.values())
            assert [parameter.name for parameter in parameters[: len(released)]] == released
            assert all(added.default is not added.empty for added in parameters[len(released) :])


@pytest.mark.parametrize("engine_name", [pytest.param("docker", marks=pytest.mark.container), "local"])
@pytest.mark.parametrize("runtime", ["unedited", "edited"])
@pytest.mark.slow
def test_an_entry_that_the_release_packed(runtime, engine_name, run, tmp_path):
    with tarfile.open(SAMPLES / f"entry-{runtime}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    entry, engine = tmp_path / "entry", ("--engine", engine_name)
    before = (entry / "rlsubmit_eval.py").read_bytes()

    passing("check", "submission-v1", "-C", entry, "--strict")
    assert passing("smoke", "submission-v1", "-C", entry, *engine, "--strict").json["smoke"]["returns"] == [30] * 3
    packed = passing("pack", run, "-C", entry, *engine, "--strict", "--iteration", 1)
    assert packed.json["tag"] == "submission-v2" and packed.json["smoke"]["returns"] == [30] * 3
    assert not git(entry, "status", "--porcelain")
    if runtime == "edited":
        assert (entry / "rlsubmit_eval.py").read_bytes() == before
    else:
        assert (entry / "rlsubmit_eval.py").read_text() == loader_source(PARTS["dopamine"])
