"""A researcher's own project, and a competition's own kit, on real Dopamine: one `init` and one `pack` each."""

import re
import shutil
import sys

import pytest

from tests.support import ROOT
from tests.support.commands import commit, fingerprint, git, passing, write
from tests.support.training import Interpreter, cached

pytestmark = [pytest.mark.slow, pytest.mark.container]

RESEARCH = ROOT / "examples" / "research"


def train(project, name):
    sources = {name: content for name, content in fingerprint(project, skip=("first",)).items() if ".pyc" not in name}
    trained = cached("research", sorted(sources.items()), lambda run: Interpreter()("train.py", run, cwd=project))
    shutil.copytree(trained, project / name)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.matrix
def test_a_research_project_and_its_second_version(tmp_path, monkeypatch):
    project, entry = shutil.copytree(RESEARCH, tmp_path / "project"), tmp_path / "entry"
    monkeypatch.chdir(project)
    train(project, "first")
    flags = ["--gin", "configs/agent.gin", "--create-agent", "balance.agent:create_agent", "--python", sys.executable]
    assert passing("init", "first", *flags, "--challenge", "demo", "-C", entry).json["ready"]
    first = passing("pack", "first", "-C", entry, "--engine", "docker")
    assert not first.rules - {"low-return", "better-iteration"} and first.json["reference"]["cached"]
    assert "differs" not in first.unchecked
    shipped = set(git(entry, "ls-files").split())
    assert {"balance/networks.py", "data/statistics.toml", "requirements.txt"} <= shipped and "train.py" not in shipped

    write(project, {"balance/activations.py": "from flax.linen import tanh as activation\n"})
    edit(project / "balance" / "networks.py", "nn.relu", "activation")
    edit(project / "balance" / "networks.py", "import gin\n", "import gin\nfrom .activations import activation\n")
    edit(project / "configs" / "agent.gin", "width = 64", "width = 48")
    edit(project / "data" / "statistics.toml", "0.1,", "0.05,")
    train(project, "second")
    second = passing("pack", "second", "-C", entry, "--engine", "docker")
    assert second.json["tag"] == "submission-v2" and "differs" not in second.unchecked
    assert set(second.json["renewed"]) == {"config/agent.gin", "balance/networks.py", "data/statistics.toml"}
    for name in ("balance/activations.py", "balance/networks.py", "data/statistics.toml"):
        assert git(entry, "show", f"submission-v2:{name}") == (project / name).read_text().strip()
    assert "width = 48" in git(entry, "show", "submission-v2:config/agent.gin")
    assert not git(entry, "status", "--porcelain")


@pytest.mark.matrix
def test_a_kit_that_imports_a_class_and_plays_in_threads(jax_cartpole, tmp_path, monkeypatch):
    kit = shutil.copytree(ROOT / "tests" / "samples" / "kit", tmp_path / "kit")
    git(kit, "init", "-q")
    commit(kit)
    manual = (ROOT / "docs" / "adopting.md").read_text()
    (agent,) = [code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "class Agent" in code]
    write(kit, {"agent.py": agent})

    monkeypatch.chdir(jax_cartpole.folder)
    assert passing("init", "run", "--gin", jax_cartpole.gin, "--python", sys.executable, "-C", kit).json["ready"]
    result = passing("pack", "run", "-C", kit, "--engine", "docker", "--min-return", 150, "--strict")
    assert result.json["smoke"]["restored"] and "differs" not in result.unchecked
    assert git(kit, "diff", "--name-only", "--diff-filter=MD", "HEAD~") == "agent.py"
    assert not (kit / "run.sh").exists() and "FROM python:3.11-" in (kit / "Dockerfile").read_text()
