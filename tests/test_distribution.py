"""What users install: the wheel, the CI image, the pre-commit hook and the action."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys

import pytest
import yaml

from packager.system.digests import this_release
from tests.support import ROOT
from tests.support.commands import commit, git, run, write

pytestmark = pytest.mark.slow
one_worker = pytest.mark.xdist_group("jax")  # That of Dopamine's slips, so that the wheel and the image are built once.
NETWORK = f"--network={os.environ.get('RLSUBMIT_BUILD_NETWORK', 'default')}"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, folder / "venv")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", folder / "venv", *folder.glob("*.whl"))
    return folder / "venv" / "bin" / "rlsubmit"


@pytest.mark.container
@one_worker
@pytest.mark.parametrize("framework", ["jax", pytest.param("tf", marks=pytest.mark.matrix)])
def test_from_a_run_to_a_clone_that_plays(installed, framework, request, tmp_path):
    trained = request.getfixturevalue(f"{framework}_cartpole")
    run(installed, "init", trained.run, "--gin", trained.gin, "-C", "entry")
    result = json.loads(run(installed, "pack", trained.run, "-C", "entry", "--format", "json", "--report", "page.html"))
    assert result["tag"] == "submission-v1" and result["smoke"]["engine"] == "docker"
    assert result["smoke"]["random_return"] < 50 and "data:image/gif" in (tmp_path / "page.html").read_text()

    filters = ("-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true")
    git(tmp_path, *filters, "clone", "-q", "--branch", "submission-v1", (tmp_path / "entry").as_uri(), "clone")
    image = f"rlsubmit-tests/clone-{framework}"
    run("docker", "build", "--quiet", NETWORK, "--tag", image, "clone")
    output = run("docker", "run", "--rm", "--network", "none", "--memory", "10g", image)
    returns = [float(value) for value in re.findall(r"return (\S+) in", output)]
    assert len(returns) == 3 and statistics.fmean(returns) > 0.7 * result["checkpoint"]["training_return"]


@one_worker
def test_a_worker_with_the_wheel_is_of_the_same_release_as_the_checkout(installed):
    asking = "from packager.system.digests import this_release; print(this_release())"
    assert run(installed.with_name("python"), "-c", asking) == this_release()


@one_worker
def test_shell_completion(installed):
    variables = {
        **os.environ,
        "_RLSUBMIT_COMPLETE": "complete_bash",
        "COMP_WORDS": "rlsubmit pack --dr",
        "COMP_CWORD": "2",
    }
    assert set(run(installed, env=variables).split()) == {"--drop", "--dry-run"}


@pytest.mark.container
@pytest.mark.matrix
def test_the_image_checks_a_repository_without_root(entry):
    run("docker", "build", "--quiet", NETWORK, "--tag", "rlsubmit-tests/cli", ROOT)
    command = ["docker", "run", "--rm", "--network=none", f"--volume={entry}:/entry:ro"]
    assert run(*command, "--entrypoint=id", "rlsubmit-tests/cli", "-u") != "0"
    run("chmod", "-R", "a+rX", entry)
    assert "Passed" in run(*command, "rlsubmit-tests/cli")
    commit(entry, {"add_count_ckpt.1.gz": "x"})
    assert subprocess.run([*command, "rlsubmit-tests/cli"], capture_output=True).returncode == 1


@pytest.mark.matrix
def test_the_pre_commit_hook(entry, tmp_path):
    source = tmp_path / "source"
    for name in ("packager", "templates"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    git(source, "init", "-q")
    commit(
        source, {name: (ROOT / name).read_bytes() for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml")}
    )
    hooks = [{"repo": str(source), "rev": git(source, "rev-parse", "HEAD"), "hooks": [{"id": "rlsubmit-check"}]}]
    commit(entry, {".pre-commit-config.yaml": json.dumps({"repos": hooks})})
    options = {"cwd": entry, "env": {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "hooks")}}
    run(sys.executable, "-m", "pre_commit", "install", **options)
    run("git", "commit", "--allow-empty", "-m", "Sound", **options)
    write(entry, {"aicrowd.json": "{"})
    refused = subprocess.run(["git", "commit", "-am", "Broken"], capture_output=True, text=True, **options)
    assert refused.returncode and "manifest-invalid" in refused.stdout + refused.stderr


@pytest.mark.matrix
def test_the_actions_steps(entry, tmp_path):
    commit(entry, {"logs/log_1": "x"})
    install, check = (step["run"] for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"])
    variables = {**os.environ, "RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(ROOT)}
    variables |= {"INPUT_PATH": str(entry), "INPUT_REF": "HEAD", "INPUT_PROFILE": "", "INPUT_STRICT": "false"}
    assert "::warning" in run("bash", "-ec", install + check, env=variables)
    assert (
        subprocess.run(["bash", "-ec", check], env=variables | {"INPUT_STRICT": "true"}, capture_output=True).returncode
        == 1
    )
