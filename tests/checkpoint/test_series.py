"""Files of any name: which are one model, which of its saves is the newest, and when the entrant is asked."""

import json
import pickle
import zipfile

import numpy as np
import pytest

from tests.support.commands import cli, passing, write

ASKS = None
FOLDERS = [
    # The files, what is taken by default, and what `--iteration best` takes.
    ("agent_90 agent_100", "agent_100", ASKS),
    ("agent_100 agent_200 agent_300_final", "agent_300_final", ASKS),
    ("ckpt_100 ckpt_200 final", "final", ASKS),
    ("ppo_100 ppo_200 best", "ppo_200", "best"),
    ("best last", "last", "best"),
    ("model best_model", "model", "best_model"),
    ("dqn_900k dqn_1M dqn_1.5M", "dqn_1.5M", ASKS),
    ("epoch=9-step=900 epoch=10-step=1000", "epoch=10-step=1000", ASKS),
    ("ppo2_500_0.93 ppo2_1000_0.51", "ppo2_1000_0.51", ASKS),
    ("m_reward-1500_ep100 m_reward-150_ep900", "m_reward-150_ep900", ASKS),
    ("m_reward_-150_ep100 m_reward_-700_ep900", "m_reward_-700_ep900", "m_reward_-150_ep100"),
    ("model_score120 model_score95", ASKS, "model_score120"),
    ("actor critic optimizer", "actor critic", ASKS),
    ("actor_5 critic_5 actor_10 critic_10 encoder", "actor_10 critic_10 encoder", ASKS),
    ("td3_actor_10 td3_critic1_10 td3_critic2_10", "td3_actor_10 td3_critic1_10 td3_critic2_10", ASKS),
    ("layer_0 layer_1 layer_2", "layer_0 layer_1 layer_2", ASKS),
    ("model model_100", ASKS, ASKS),
    ("final last", ASKS, ASKS),
    ("latest_0 latest_1", ASKS, ASKS),
    ("actor critic_1 critic_2", "actor critic_1 critic_2", ASKS),
    ("model_100_250 model_200_180", ASKS, ASKS),
    ("ppo_seed1 ppo_seed2", ASKS, ASKS),
    ("agent_0 agent_1", ASKS, ASKS),
    ("dqn ppo", ASKS, ASKS),
    ("model policy", ASKS, ASKS),
]


def save(folder, name, shape=(4, 2), **others):
    folder.mkdir(exist_ok=True)
    np.savez(folder / f"{name}.npz", kernel=np.random.default_rng(list(name.encode())).normal(size=shape), **others)


def taken(folder, *flags):
    """The names of the packed files without their endings, the one that `checkpoint_prefix` gives first."""
    result = cli("strip", folder, "out", *flags)
    if result.code == 2:
        return ASKS
    assert result.code == 0, result
    with open("out/rlsubmit-manifest.json") as file:
        manifest = json.load(file)
    names = sorted((one["path"] for one in manifest["files"]), key=manifest["prefix"].__ne__)
    return " ".join(name.removesuffix(".npz") for name in names)


@pytest.mark.parametrize(("names", "newest", "best"), FOLDERS)
def test_by_their_names(names, newest, best, tmp_path):
    for name in names.split():
        save(tmp_path / "run", name)
    assert (taken("run"), taken("run", "--iteration", "best")) == (newest, best)
    assert [taken(f"run/{name}.npz") for name in names.split()] == names.split()


def test_the_remedy_lists_each_reading(tmp_path):
    save(tmp_path / "run", "dqn_5"), save(tmp_path / "run", "dqn_10"), save(tmp_path / "run", "ppo_7")
    assert cli("strip", "run", "out").json["error"]["fix"].split()[-2:] == ["run/dqn_10.npz", "run/ppo_7.npz"]


def test_the_contents_step_comes_first(tmp_path):
    for name, step in (("slot_0", 3000), ("slot_1", 1000), ("slot_2", 2000), ("slot_best", 1500)):
        save(tmp_path / "run", name, step=step)
    assert taken("run") == "slot_0" and taken("run", "--iteration", 2) == taken("run", "--iteration", 2000) == "slot_2"


def test_two_runs_in_one_folder(tmp_path):
    for name, step in (("ep_100", 9000), ("ep_200", 2000), ("ep_300", 3000)):
        save(tmp_path / "run", name, step=step)
    assert taken("run") is ASKS


def test_other_shapes_are_no_series(tmp_path):
    save(tmp_path / "run", "model_100"), save(tmp_path / "run", "model_200", (8, 2))
    assert taken("run") is ASKS
    for number, shape in enumerate([(4, 8), (8, 2)], 1):
        save(tmp_path / "layers", f"weights_{number}", shape)
    assert taken("layers") == "weights_1 weights_2"


@pytest.mark.parametrize(
    ("names", "chosen", "packed"),
    [
        ("best last obs_rms_best obs_rms_last obs_rms", "best", "best obs_rms_best"),
        ("dqn ppo dqn_rms ppo_rms", "dqn", "dqn dqn_rms"),
        ("dqn ppo ppo_rms", "dqn", "dqn"),
        ("agent_5 agent_10 obs_rms_final", "agent_10", "agent_10 obs_rms_final"),
        ("agent_5 agent_10 obs_rms_final", "agent_5", "agent_5"),
    ],
)
def test_a_normaliser_goes_with_its_own_model(names, chosen, packed, tmp_path):
    for name in names.split():
        save(tmp_path / "run", name)
    assert taken(f"run/{chosen}.npz") == packed


def safetensors(key):
    header = json.dumps({key: {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}}).encode()
    return len(header).to_bytes(8, "little") + header + np.arange(4, dtype="f4").tobytes()


SHARDED = {
    "model.safetensors.index.json": {f"model-0000{n}-of-00002.safetensors": safetensors(str(n)) for n in (1, 2)},
    "m.weights.json": {f"m_0000{n}.weights.h5": b"\x89HDF" + bytes([n]) for n in (0, 1)},
}


@pytest.mark.parametrize("index", SHARDED)
def test_shards_are_one_model(index, tmp_path):
    shards = SHARDED[index]
    write(tmp_path / "run", {**shards, index: json.dumps({"weight_map": dict(enumerate(shards))})})
    assert taken("run") == taken(f"run/{max(shards)}") == " ".join([index, *shards])
    (tmp_path / "run" / max(shards)).unlink()
    assert max(shards) in cli("strip", "run", "out").finding("checkpoint-incomplete")["message"]


def test_the_configuration_of_hugging_faces_layout(tmp_path):
    write(tmp_path / "run", {"model.safetensors": safetensors("a"), "config.json": "{}", "args.yaml": ""})
    assert "Left args.yaml in the run" in passing("strip", "run", "first").out
    assert taken("run") == taken("first") == "model.safetensors config.json"


@pytest.mark.parametrize("flags", [{"location": "anything.bin"}, {"all_tensors_to_one_file": False}])
def test_onnx_names_its_external_data(flags, tmp_path):
    import onnx

    tensors = [onnx.numpy_helper.from_array(np.ones((40, 20), "f4"), name) for name in ("first", "second")]
    (tmp_path / "run").mkdir()
    model = onnx.helper.make_model(onnx.helper.make_graph([], "policy", [], [], tensors))
    onnx.save_model(model, "run/model.onnx", save_as_external_data=True, **flags)
    passing("strip", "run", "out")
    assert [one.raw_data for one in onnx.load("out/model.onnx").graph.initializer] == [one.raw_data for one in tensors]
    (tmp_path / "run" / flags.get("location", "second")).unlink()
    assert cli("strip", "run", "out").errors == {"checkpoint-incomplete"}


def test_rllib_keeps_its_policies(tmp_path):
    names = ("rllib_checkpoint.json", "algorithm_state.pkl", "policies/default_policy/policy_state.pkl")
    write(tmp_path, {f"run/checkpoint_00000{n}/{name}": pickle.dumps(n) for n in (1, 2) for name in names})
    assert taken("run") == f"checkpoint_000002/{names[2]}" and taken("run/checkpoint_000001") == names[2]
    assert "RLlib" in passing("strip", "run", "out").out


def test_stable_baselines_2_is_named(tmp_path):
    (tmp_path / "run").mkdir()
    with zipfile.ZipFile("run/ppo2.zip", "w") as archive:
        for member in ("data", "parameters", "parameter_list"):
            archive.writestr(member, "{}")
    for run in ("run", "run/ppo2.zip"):
        assert "Stable-Baselines 2" in cli("strip", run, "out").finding("checkpoint-unsupported")["message"]
