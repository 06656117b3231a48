"""TensorFlow's bundles.

The fast tests damage or rename a sample that TF-Agents wrote, and import no TensorFlow. The tests that take the `tf`
fixture have TensorFlow itself read what rlsubmit wrote.
"""

import hashlib
import json
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.checkpoint.codecs.table import read_table, write_table
from packager.checkpoint.verify import verify
from packager.trainers import formats
from tests.support import ROOT
from tests.support.commands import cli, fingerprint, passing, write
from tests.support.damage import MemoryFolder, damaged

SAMPLE = ROOT / "tests" / "samples" / "version-1" / "tf-agents"
INDEX, DATA = "ckpt-20.index", "ckpt-20.data-00000-of-00001"
FILES = {name: (SAMPLE / name).read_bytes() for name in (INDEX, DATA)}
ROWS = read_table(FILES[INDEX])
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=250)


def read(**changes):
    folder, kind = MemoryFolder(FILES | changes), formats()["tensorflow"]
    tracemalloc.start()
    contents = verify(folder, kind, kind.find(folder)[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    return contents


@SEEDED
@given(damaged(FILES[INDEX]))
def test_a_damaged_index_is_a_finding_unless_only_padding_changed(data):
    contents = read(**{INDEX: data})
    assert contents.findings or contents == read()


@SEEDED
@given(damaged(FILES[DATA]))
def test_damaged_data_is_always_a_finding(data):
    assert bool(read(**{DATA: data}).findings) == (data != FILES[DATA])


@SEEDED
@given(st.sampled_from(sorted(ROWS)).flatmap(lambda key: st.tuples(st.just(key), damaged(ROWS[key]))))
def test_damage_behind_a_valid_checksum_never_gives_other_weights(change):
    contents = read(**{INDEX: write_table(ROWS | dict([change]))})
    assert contents.findings or {t.sha256 for t in contents.tensors if t.size} <= {t.sha256 for t in read().tensors}


def test_an_oversized_index_is_refused():
    assert "limit of 32 MiB" in read(**{INDEX: bytes(2**25 + 1)}).findings[0].message


def test_coach_keeps_the_current_step_with_its_filters(tmp_path):
    import pickle

    for step in ("1_Step-100.ckpt", "2_Step-200.ckpt", "10_Step-900.ckpt"):
        write(tmp_path / "run", {name.replace("ckpt-20", step): data for name, data in FILES.items()})
        write(tmp_path / "run", {f"{step}.agent.filters.srs": pickle.dumps({"_mean": np.ones(2)}), f"{step}.meta": "x"})
    write(
        tmp_path / "run",
        {"2_Step-200.ckpt.dnd": pickle.dumps([]), ".coach_checkpoint": "2_Step-200.ckpt", "checkpoint": "/old"},
    )
    assert passing("strip", "run", "out").json["checkpoint"]["iteration"] == 2
    endings = {name.removeprefix("2_Step-200.ckpt") for name in fingerprint(tmp_path / "out")}
    assert endings == {
        ".index",
        ".data-00000-of-00001",
        ".agent.filters.srs",
        ".dnd",
        ".coach_checkpoint",
        "rlsubmit-manifest.json",
    }
    passing("strip", "run", "out", "--iteration", 10)
    assert (tmp_path / "out" / ".coach_checkpoint").read_text() == "10_Step-900.ckpt"


def test_plain_checkpoints_that_did_not_change_or_are_ambiguous(tmp_path):
    for prefix in ("model-1", "model-2"):
        write(tmp_path / "run", {name.replace("ckpt-20", prefix): data for name, data in FILES.items()})
    result = passing("strip", "run", "out")
    assert result.json["checkpoint"]["format"] == "tensorflow" and result.rules == {"weights-unchanged"}
    assert (
        cli("strip", "run", "out", "--drop", "no such tensor").code
        == cli("strip", "run", "out", "--drop", "*").code
        == 2
    )
    write(tmp_path / "run", {name.replace("ckpt-20", "best"): data for name, data in FILES.items()})
    assert cli("strip", "run", "out").code == 2
    passing("strip", "run/best", "out")


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def stock(tf, prefix):
    reader = tf.train.load_checkpoint(str(prefix))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


@pytest.mark.slow
def test_tensorflow_reads_a_rewrite_of_shards_and_every_dtype(tf, tmp_path):
    kinds = [tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.int32, tf.int64, tf.uint8, tf.bool, tf.complex64]
    values = {f"kept/{kind.name}": tf.cast(tf.reshape(tf.range(6), (2, 3)), kind) for kind in kinds}
    values |= {"kept/words": tf.constant([b"a", b"", b"b" * 300]), "kept/empty": tf.zeros((0, 2)), "gone": tf.ones(9)}
    values |= {f"kept/many/{number:0200}": tf.constant(float(number)) for number in range(1500)}
    for shard in (0, 1):
        names = list(values)[shard::2]
        tf.raw_ops.SaveV2(
            prefix=f"part{shard}",
            tensor_names=names,
            shape_and_slices=[""] * len(names),
            tensors=[values[n] for n in names],
        )
    (tmp_path / "run").mkdir()
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=["part0", "part1"], destination_prefix="run/mödel-3")

    passing("strip", "run", "out", "--drop", "gone")
    assert tf.train.latest_checkpoint("out") == "out/mödel-3"
    found = stock(tf, "out/mödel-3")
    assert set(found) == set(values) - {"gone"}
    assert all(np.array_equal(value, values[name].numpy()) for name, value in found.items())


@pytest.mark.slow
def test_dopamine_keeps_the_online_network_alone(tf, tf_cartpole):
    number = passing("strip", tf_cartpole.run, "out").json["checkpoint"]["iteration"]
    whole, slim = stock(tf, tf_cartpole.run / "checkpoints" / f"tf_ckpt-{number}"), stock(tf, f"out/tf_ckpt-{number}")
    assert set(slim) == {name for name in whole if name.startswith("Online/") and "Adam" not in name}
    assert all(value.tobytes() == whole[name].tobytes() for name, value in slim.items())


@pytest.fixture
def tf_run(tf_cartpole, tmp_path):
    folder = shutil.copytree(tf_cartpole.run / "checkpoints", tmp_path / "checkpoints")
    return folder, passing("inspect", folder).json["checkpoint"]["iteration"]


@pytest.mark.slow
def test_stock_layout_with_windows_paths(tf_run, entry, tmp_path):
    from tests.support.commands import commit

    folder, number = tf_run
    write(folder, {"checkpoint": 'model_checkpoint_path: "C:\\\\runs\\\\checkpoints\\\\tf_ckpt-0"\r\n'})
    for name in (f"tf_ckpt-{number}", f"tf_ckpt-{number}.index", f"ckpt.{number}", ""):
        assert passing("strip", folder / name, "out").json["checkpoint"]["iteration"] == number
    assert len(fingerprint(tmp_path / "out")) == 5
    shutil.rmtree(entry / "checkpoints")
    shutil.copytree(folder, entry / "checkpoints")
    commit(entry)
    assert cli("check", "-C", entry).errors == {"replay-committed", "stale-checkpoint"}


@pytest.mark.slow
def test_weights_without_a_bundle_can_be_rescued(tf_run, tf_cartpole, tmp_path):
    folder, number = tf_run
    for path in [*folder.glob("ckpt.*"), *folder.glob("sentinel_*")]:
        path.unlink()
    message = cli("strip", folder, "out").finding("checkpoint-incomplete")["message"]
    assert f"ckpt.{number} and sentinel_checkpoint_complete.{number}" in message and "untrained" in message
    passing("strip", folder, "out", "--iteration", number, "--no-slim")
    assert tf_cartpole.actions("override", tmp_path / "out", tmp_path)["resumed"] == number + 1
    assert json.loads((tmp_path / "out" / "rlsubmit-manifest.json").read_text())["iteration"] == number


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "words"),
    [(lambda d: d[:-1], "truncated"), (lambda d: d[:99] + bytes([d[99] ^ 1]) + d[100:], "checksum")],
)
def test_damaged_dopamine_weights(tf_run, damage, words):
    data = tf_run[0] / f"tf_ckpt-{tf_run[1]}.data-00000-of-00001"
    data.write_bytes(damage(data.read_bytes()))
    assert words in cli("strip", tf_run[0], "out").finding("checkpoint-corrupt")["message"]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(700,), (30, 70), (5, 9, 33)])
def test_a_variable_that_is_stored_only_as_slices(tf, shape, tmp_path):
    value = np.random.default_rng(0).normal(size=shape).astype("f4")
    options = tf.train.CheckpointOptions(experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(1000))
    tf.train.Checkpoint(kernel=tf.Variable(value)).save(str(tmp_path / "run" / "ckpt"), options)
    assert len(list((tmp_path / "run").glob("*.data-*"))) > 2
    passing("strip", "run", "out")
    tensors = json.loads((tmp_path / "out" / "rlsubmit-manifest.json").read_text())["tensors"]
    (kernel,) = [tensor for tensor in tensors if "kernel" in tensor["name"]]
    assert kernel["sha256"] == hashlib.sha256(value.tobytes()).hexdigest()
    restored = tf.Variable(np.zeros_like(value))
    tf.train.Checkpoint(kernel=restored).restore(str(tmp_path / "out" / "ckpt-1")).assert_existing_objects_matched()
    assert np.array_equal(restored, value)


def test_an_index_that_a_copy_renamed(tmp_path):
    write(tmp_path / "run", {f"copy_of_{INDEX}": FILES[INDEX], DATA: FILES[DATA]})
    assert (
        f"{INDEX} is there as copy_of_{INDEX}" in cli("strip", "run", "out").finding("checkpoint-incomplete")["message"]
    )
