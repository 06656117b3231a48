"""Joining the runtime's parts."""

import ast
import subprocess
import sys

import pytest

from packager.play.runtime import NameCollision, runtime_source
from packager.trainers import TRAINERS
from tests.support.commands import write

PARTS = {trainer.name: [trainer.runtime] for trainer in TRAINERS}
PARTS["all together"] = [trainer.runtime for trainer in TRAINERS]


@pytest.mark.parametrize("name", PARTS)
def test_the_runtime_is_python_36_and_imports_alone(name, tmp_path):
    source = runtime_source(PARTS[name])
    ast.parse(source, feature_version=(3, 6))
    write(tmp_path, {"rlsubmit_eval.py": source})
    calls = "import rlsubmit_eval as r; r.install(); r.record_episode, r.play, r.checkpoint_dir, r.episodes"
    subprocess.run([sys.executable, "-S", "-c", calls], check=True)
    # Every name that a part uses must have come along with it.
    subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F", "."], check=True)


@pytest.mark.parametrize("code", ["def _wrap(): pass", "class RestoreError: pass", "_restores = []", "a, json = 1, 2"])
def test_a_name_that_two_parts_define_is_refused(code, tmp_path):
    write(tmp_path, {"part.py": f'"""A part."""\nfrom .hooks import _skip\n{code}\n'})
    with pytest.raises(NameCollision, match=r"part\.py"):
        runtime_source([tmp_path / "part.py"])
