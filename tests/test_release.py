"""What was released must keep working. Commit 2dda75c wrote version-1, and ad430fd version-2. They are never edited."""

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
from tests.support.commands import cli, commit, git, passing, write
from tests.support.tour import keys, later_tour, tour

SAMPLES = ROOT / "tests" / "samples"
RELEASES = {name: json.loads((SAMPLES / name / "interface.json").read_text()) for name in ("version-1", "version-2")}
PARTS = {trainer.name: [trainer.loader] for trainer in TRAINERS}


def each_released(part):
    rows = [(release, name) for release, interface in RELEASES.items() for name in interface[part]]
    return pytest.mark.parametrize(("release", "name"), rows)


def unpacked_entry(name, folder):
    with tarfile.open(SAMPLES / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "entry"


@each_released("commands")
def test_commands_and_flags(release, name):
    root, released = typer.main.get_command(app), RELEASES[release]["commands"][name]
    parameters = (root.commands[name] if name else root).params
    options = [parameter for parameter in parameters if parameter.param_type_name == "option"]
    assert [p.metavar for p in parameters if p not in options] == released["arguments"]
    assert {flag for option in options if option.is_flag for flag in option.opts} >= set(released["switches"])
    assert {flag for option in options if not option.is_flag for flag in option.opts} >= set(released["options"])
    assert {option.name for option in options if option.required} <= ({"settings", "out"} if name == "score" else set())


@pytest.mark.parametrize("release", RELEASES)
def test_rules_and_settings(release):
    assert set(RULES) >= set(RELEASES[release]["rules"]) and set(KEYS) >= set(RELEASES[release]["settings"])


def test_the_tours_call_every_command():
    called = {word for interface in RELEASES.values() for call in interface["calls"] for word in call.split()}
    assert called >= set(typer.main.get_command(app).commands)


@pytest.mark.container
@pytest.mark.parametrize(("release", "calls"), [("version-1", tour), ("version-2", later_tour)])
def test_exit_codes_and_json_keys(release, calls, tmp_path):
    results, released = dict(calls(tmp_path)), RELEASES[release]["calls"]
    assert {name: result.code for name, result in results.items()} == {
        name: call["exit_code"] for name, call in released.items()
    }
    for name, call in released.items():
        assert set(call["keys"]) - keys(results[name].json) == set(), name


def test_exit_codes_of_a_bug_and_an_interrupt(entry, monkeypatch):
    for error, code in ((ZeroDivisionError, 70), (KeyboardInterrupt, 130)):

        def fail(*arguments, error=error, **options):
            raise error

        monkeypatch.setattr(Repository, "attempt", fail)
        assert cli("check", "-C", entry).code == code


@each_released("runtime")
def test_the_loaders_functions(release, name, tmp_path):
    write(tmp_path, {"rlsubmit_eval.py": loader_source(PARTS[name], game="connectx")})
    spec = importlib.util.spec_from_file_location("rlsubmit_eval", tmp_path / "rlsubmit_eval.py")
    loader = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loader)
    assert issubclass(loader.RestoreError, RuntimeError)
    for function, released in RELEASES[release]["runtime"][name].items():
        if released is not None:
            parameters = list(inspect.signature(getattr(loader, function)).parameters.values())
            assert [parameter.name for parameter in parameters[: len(released)]] == released
            assert all(added.default is not added.empty for added in parameters[len(released) :])


@pytest.mark.parametrize("engine_name", [pytest.param("docker", marks=pytest.mark.container), "local"])
@pytest.mark.parametrize("runtime", ["unedited", "edited"])
@pytest.mark.slow
def test_an_entry_that_the_release_packed(runtime, engine_name, run, tmp_path):
    entry, engine = unpacked_entry(f"version-1/entry-{runtime}", tmp_path), ("--engine", engine_name)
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


@pytest.mark.container
def test_a_tag_whose_own_loader_watches_a_policy(run, tmp_path):
    entry = unpacked_entry("version-2/entry-policy", tmp_path)
    passing("check", "submission-v1", "-C", entry, "--strict")
    smoked = passing("smoke", "submission-v1", "-C", entry, "--strict")
    assert smoked.json["smoke"]["restored"] and "shuffle" in [step["name"] for step in smoked.json["steps"]]
    assert passing("pack", run, "-C", entry, "--iteration", 1).json["tag"] == "submission-v2"
    assert (entry / "rlsubmit_eval.py").read_text() == loader_source(PARTS["dopamine"])


@pytest.mark.container
def test_a_lean_tag(tmp_path):
    entry = unpacked_entry("version-2/entry-lean", tmp_path)
    passing("check", "submission-v1", "-C", entry, "--strict")
    assert passing("smoke", "submission-v1", "-C", entry, "--min-return", 22).json["smoke"]["restored"]
    # Today's loader must also read the export that the release described.
    commit(entry, {"rlsubmit_eval.py": loader_source(PARTS["lean"])})
    assert passing("smoke", "-C", entry, "--min-return", 22).json["smoke"]["restored"]
