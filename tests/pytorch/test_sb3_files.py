"""Zips that Stable-Baselines3 wrote, with Stable-Baselines3 as the judge of what `strip` makes of them."""

import base64
import json
import os
import pickle
import shutil
import zipfile

import pytest

from packager.play.loader import loader_source
from packager.trainers import sb3
from tests.support import pytorch
from tests.support.commands import cli, commit, fingerprint, git, passing, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sb3 files")]

MODELS = ["ppo", "ppo-image", "ppo-stacked", "a2c", "dqn", "sac", "td3", "recurrent", "maskable"]
MODELS += ["sac-doubles", "sac-doubles-raw", "ars"]


@pytest.fixture(scope="module")
def models():
    return pytorch.sb3_models()


@pytest.fixture(scope="module")
def entries(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("entries")
    for name in MODELS:
        assert not passing("strip", models / name, folder / name / "checkpoints").rules
        settings = "[policy]\nframe_stack = 4\n" * (name in ("ppo-image", "ppo-stacked", "a2c"))
        write(folder / name, {"rlsubmit_eval.py": loader_source([sb3.TRAINER.loader]), "rlsubmit.toml": settings})
    return folder


@pytest.fixture(scope="module")
def actions(models, entries):
    return pytorch.oracle("sb3_models.py", "play", models, entries)


@pytest.mark.parametrize("name", MODELS)
def test_identical_actions_by_the_stock_load_and_by_the_runtime(actions, name):
    assert actions[name]["before"] == actions[name]["after"] == actions[name]["runtime"]
    assert len(set(map(tuple, actions[name]["before"]))) > 1


@pytest.mark.parametrize(("name", "share"), [("ppo-image", 0.36), ("sac", 0.12)])
def test_sizes(models, entries, name, share):
    assert set(os.listdir(entries / name / "checkpoints")) == {"model.zip", "rlsubmit-manifest.json"}
    assert (entries / name / "checkpoints" / "model.zip").stat().st_size <= share * (
        models / name / "model.zip"
    ).stat().st_size


def data_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("data"))


def with_data(source, target, **changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, json.dumps(data_of(source) | changes) if name == "data" else old.read(name))


def test_no_schedule_stays_pickled_as_code(models, entries):
    def with_code(path):
        pickled = {key: value[":serialized:"] for key, value in data_of(path).items() if ":serialized:" in str(value)}
        return {key for key, text in pickled.items() if b"_make_function" in base64.b64decode(text)}

    assert with_code(models / "ppo" / "model.zip") and not with_code(entries / "ppo" / "checkpoints" / "model.zip")


def test_the_normaliser_goes_with_it_or_is_missed(models, tmp_path):
    run = shutil.copytree(models / "ppo", tmp_path / "run")
    shutil.copy(models / "dqn" / "model.zip", run / "other.zip")
    passing("strip", run / "model", "out")
    assert set(fingerprint(tmp_path / "out")) == {"model.zip", "env.pkl", "rlsubmit-manifest.json"}
    assert "several names" in cli("strip", run, "out").out
    (run / "env.pkl").unlink()
    assert cli("strip", run / "model.zip", "out").errors == {"normaliser-missing"}


def test_another_models_normaliser_is_not_taken(models, tmp_path):
    run = shutil.copytree(models / "ppo", tmp_path / "run")
    shutil.copy(run / "model.zip", run / "best_model.zip")
    shutil.copy(run / "env.pkl", run / "best_model_vecnormalize.pkl")
    for model, own in (("model", "env.pkl"), ("best_model", "best_model_vecnormalize.pkl")):
        passing("strip", run / f"{model}.zip", model)
        assert [path.name for path in (tmp_path / model).glob("*.pkl")] == [own]
    (run / "env.pkl").unlink()
    assert cli("strip", run / "model.zip", "out").errors == {"normaliser-missing"}


@pytest.mark.parametrize("name", ["ppo_lr0.001", "model.pkl"])
def test_a_zip_under_any_name(models, name, tmp_path):
    write(tmp_path, {f"run/{name}": (models / "dqn" / "model.zip").read_bytes()})
    for run in ("run", f"run/{name}", "out"):
        assert passing("strip", run, "again" if run == "out" else "out").json["checkpoint"]["format"] == "sb3"


def test_the_zoos_wrappers_keep_their_arguments(models, tmp_path):
    run = shutil.copytree(models / "dqn", tmp_path / "run")
    config = "env_wrapper:\n- ? !!python/name:gymnasium.wrappers.TimeLimit ''\n  : {max_episode_steps: 7}\n"
    config += "- gymnasium.wrappers.ReshapeObservation: {shape: !!python/tuple [2, 2]}\n"
    write(run, {"Game/config.yml": config, "Game/args.yml": "env: CartPoleNoVel-v1\n"})
    passing("strip", run, "entry/checkpoints")
    write(tmp_path, {"entry/rlsubmit_eval.py": loader_source([sb3.TRAINER.loader]), "entry/rlsubmit.toml": ""})
    script = "import rlsubmit_eval\ne = rlsubmit_eval.make_environment()\n"
    script += "print(abs(e.reset()[0][:, 1]), e.spec.max_episode_steps)"
    assert pytorch.python()("-c", script, cwd=tmp_path / "entry") == "[0. 0.] 7"


def test_the_loaders_own_wrappers_answer_as_the_zoos(tmp_path):
    write(tmp_path, {"rlsubmit_eval.py": loader_source([sb3.TRAINER.loader])})
    steps = pytorch.oracle("zoo_wrappers.py", tmp_path)
    assert list(steps.values()) == [100] * 4


def test_an_off_policy_model_without_its_normaliser(models, tmp_path):
    for name in ("sac-doubles", "td3", "ppo-image"):
        shutil.copy(models / name / "model.zip", f"{name}.zip")
    assert cli("strip", "sac-doubles.zip", "out").errors == {"normaliser-missing"}
    for name, cannot_tell in (("td3", True), ("ppo-image", False)):
        result = passing("init", f"{name}.zip", "--environment", "Pendulum-v1", "--challenge", "x", "-C", name)
        assert (f"{name}_vecnormalize.pkl" in result.out) == cannot_tell


def test_a_normaliser_that_the_model_was_not_trained_with_is_left(models, tmp_path):
    run = shutil.copytree(models / "recurrent", tmp_path / "run")
    shutil.copy(models / "ppo" / "env.pkl", run / "vecnormalize.pkl")
    passing("strip", run, "out")
    assert not list((tmp_path / "out").glob("*.pkl"))


@pytest.mark.matrix
def test_best_goes_by_the_evaluations(tmp_path):
    run = pytorch.example("sb3") / "run"
    rows = passing("inspect", run).json["iterations"]
    best = passing("strip", run, "out", "--iteration", "best")
    assert best.json["checkpoint"]["training_return"] == max(row["return"] for row in rows) and not best.rules
    steps = best.json["checkpoint"]["iteration"]
    assert {"best_model.zip", f"rl_model_vecnormalize_{steps}_steps.pkl"} < set(fingerprint(tmp_path / "out"))


class Hostile:
    def __reduce__(self):
        return os.system, ("true",)


def test_bad_zips(models, tmp_path):
    source = models / "dqn" / "model.zip"
    write(tmp_path, {"cut/model.zip": source.read_bytes()[:-999]})
    assert "truncated" in cli("strip", "cut", "out").finding("checkpoint-corrupt")["message"]
    with_data(source, "evil.zip", lr_schedule={":serialized:": base64.b64encode(pickle.dumps(Hostile())).decode()})
    assert cli("strip", "evil.zip", "out").errors == {"unsafe-pickle"}
    with_data(source, "huge.zip", padding=" " * 300_000_000)
    assert "would expand" in cli("strip", "huge.zip", "out").finding("checkpoint-corrupt")["message"]
    with_data(source, "compressed.zip")
    passing("strip", "compressed.zip", "out")


def test_the_zoos_yaml_builds_no_object(models, tmp_path):
    run = shutil.copytree(models / "dqn", tmp_path / "run")
    config = f"env_wrapper: [{{a.B: {{c: !!python/object/apply:os.mkdir ['{tmp_path}/made']}}}}]\n"
    write(run, {"Game-v0/config.yml": config, "Game-v0/args.yml": "env: Game-v0\n"})
    result = passing("init", run, "-C", "entry", "--challenge", "x")
    assert not result.json["ready"] and "Python object" in result.out and not (tmp_path / "made").exists()


def test_check_on_a_repository_that_rlsubmit_did_not_pack(models, entry):
    git(entry, "rm", "-qr", "checkpoints", "rlsubmit.toml")
    commit(entry, {"models/ppo.zip": (models / "ppo" / "model.zip").read_bytes(), "docs/pictures.zip": "x"})
    result = cli("check", "-C", entry)
    assert result.errors == {"normaliser-missing"} and result.json["checkpoint"]["format"] == "sb3"
    commit(entry, {"models/stats.pkl": (models / "ppo" / "env.pkl").read_bytes()})
    assert "models/ppo.zip" in passing("check", "-C", entry).out
