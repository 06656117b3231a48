"""A script that has called install() cannot save over a TensorFlow run, wherever it is started."""

import sys

import pytest

from packager.play.loader import loader_source
from packager.trainers import trainer_of
from tests.support import TRAINERS
from tests.support.commands import fingerprint, run, write

SCRIPT = """
import subprocess
import tensorflow as tf
import plain_tf, rlsubmit_eval

plain_tf.train_object("run")
rlsubmit_eval.install()
subprocess.run(["cp", "-r", "run", "before"], check=True)

for folder in ("run", "elsewhere"):
    checkpoint = tf.train.Checkpoint(model=plain_tf.Model())
    tf.train.CheckpointManager(checkpoint, folder, 1).save(300)
    checkpoint.save(folder + "/ckpt")
    checkpoint.write(folder + "/ckpt-200")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(tf.compat.v1.get_variable("kernel", (4, 2)).initializer)
        tf.compat.v1.train.Saver().save(session, folder + "/ckpt", global_step=100)
"""


@pytest.mark.slow
def test_tensorflows_savers_leave_a_run_alone(tmp_path):
    runtime = loader_source([trainer_of("tensorflow").loader])
    write(tmp_path, {"rlsubmit_eval.py": runtime, "plain_tf.py": (TRAINERS / "plain_tf.py").read_text()})
    run(sys.executable, "-c", SCRIPT)
    assert fingerprint(tmp_path / "run") == fingerprint(tmp_path / "before")
    assert {f"ckpt-{number}.index" for number in (2, 100, 200, 300)} <= set(fingerprint(tmp_path / "elsewhere"))
