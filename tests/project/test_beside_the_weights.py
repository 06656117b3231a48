"""What `load` reads in the run is packed with the weights, and projects are taken as they are laid out."""

import json
import sys

import numpy as np
import pytest

from packager.images.packages import conda_lines, flattened, image_markers
from packager.images.recipe import python_in
from tests.support.commands import cli, git, passing, run, write
from tests.support.project import GREEDY, KERNEL, make_numpy_project, pack

WATCHED = ("--python", sys.executable)
IF_THERE = """
path = os.path.join(folder, "config.json")
kernel = kernel * (json.load(open(path))["sign"] if os.path.exists(path) else 1)
"""


def companions(entry):
    return json.loads(git(entry, "show", "HEAD:checkpoints/rlsubmit-manifest.json")).get("companions")


@pytest.mark.container
def test_what_load_opens_is_packed_and_stays_so(tmp_path):
    body = IF_THERE + 'kernel = kernel * np.fromfile(folder + "/more/gain.raw")\n' + GREEDY
    files = {"run/config.json": '{"sign": -1}', "run/more/gain.raw": np.ones(1).tobytes(), "run/notes.json": "{}"}
    entry = make_numpy_project(tmp_path, body, *WATCHED, files=files, arrays={"kernel": -KERNEL})
    for flags in ([], ["--no-reference"]):
        assert pack(tmp_path, *flags).json["smoke"]["returns"] == [30] * 3
        assert companions(entry) == ["config.json", "more/gain.raw"]


@pytest.mark.container
@pytest.mark.matrix
def test_such_a_file_is_private_like_any_other(tmp_path):
    git(tmp_path, "init", "--quiet")
    files = {"run/config.json": '{"sign": -1}', ".gitignore": "run/\n"}
    entry = make_numpy_project(tmp_path, IF_THERE + GREEDY, *WATCHED, files=files, arrays={"kernel": -KERNEL})
    assert "private-file-needed" in pack(tmp_path).errors
    passing("init", "run", "-C", entry, "--include", "run/config.json")
    assert pack(tmp_path).code == 0 and companions(entry) == ["config.json"]


@pytest.mark.container
@pytest.mark.matrix
def test_a_file_that_is_read_by_the_checkpoint_folders_name(tmp_path):
    folder = tmp_path / "my-packages"
    body = 'kernel = kernel * json.load(open("checkpoints/gain.json"))\n' + GREEDY
    entry = make_numpy_project(folder, body, *WATCHED, files={"checkpoints/gain.json": "2"})
    assert pack(folder).code == 0 and companions(entry) == ["gain.json"]


@pytest.mark.slow
def test_a_package_that_reads_its_own_version(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    origin = {"url": tmp_path.as_uri(), "dir_info": {"editable": True}}
    write(packages, {"libraries.pth": np.__path__[0].removesuffix("numpy")})
    metadata = {"METADATA": "Name: my-agent\nVersion: 0.3\n", "direct_url.json": json.dumps(origin)}
    write(packages / "my_agent-0.3.dist-info", metadata)
    body = 'import importlib.metadata\nassert importlib.metadata.version("my-agent") == "0.3"\n' + GREEDY
    entry = make_numpy_project(tmp_path, body, "--python", "venv/bin/python")
    assert run(sys.executable, "-c", "import mine; print(mine.load('../run')([0, 1, 0, 0]))", cwd=entry) == "1"


def test_a_list_as_pip_reads_it(tmp_path):
    text = "# for Windows, see C:\\\nnumpy\n-r 'more lists/base.txt'\n-c limits.txt\n"
    write(tmp_path, {"requirements.txt": text, "more lists/base.txt": "tqdm\n", "limits.txt": "scipy<2\n"})
    assert flattened(tmp_path, "requirements.txt") == ("numpy\ntqdm\n-c constraints-project.txt\n", "scipy<2\n")


@pytest.mark.parametrize(
    "python", ["python 3.8", "conda-forge::python=3.8", "python=3.8.5=h7579374_1", "python=3.8,<4"]
)
def test_condas_spellings(python, tmp_path):
    write(tmp_path, {"environment.yml": f"dependencies: \n- {python}\n- pytorch 1.9.0 cpu_0\n- numpy==1.20\n"})
    assert python_in(tmp_path) == "3.8"
    assert [line.text for line in conda_lines(tmp_path)][1:] == ["torch==1.9.0.*", "numpy==1.20"]


def test_condas_list_on_one_line(tmp_path):
    write(tmp_path, {"environment.yml": "dependencies: [python-dateutil=2.8, python=3.8, pip]\n"})
    assert python_in(tmp_path) == "3.8"


def test_markers_are_held_against_the_image():
    from packaging.markers import Marker

    marker = Marker('python_full_version >= "3.11.4" and platform_machine == "aarch64"')
    assert marker.evaluate(image_markers("3.11", "linux/arm64")) and not marker.evaluate(image_markers("3.11"))


def test_pip_freeze_names_the_build(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    np.savez("model.npz", kernel=KERNEL)
    write(tmp_path, {"mine.py": "", "requirements.txt": f"numpy=={np.__version__}+mkl\n"})
    result = cli("init", "model.npz", "--policy", "mine:load", "--environment", "CartPole-v1", *WATCHED, "-C", "entry")
    assert "This line asks for" not in result.out and "requirements.txt" in result.json["written"]
