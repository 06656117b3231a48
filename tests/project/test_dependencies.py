"""The pins and the entrant's own lists, combined."""

import sys
import zipfile

import pytest

from tests.support import tiny
from tests.support.commands import cli, commit, git, passing, run, write
from tests.support.loopback import free_port
from tests.support.project import SOURCES
from tests.support.training import conda_base

pytestmark = pytest.mark.slow

FLAGS = ("--policy", "own_policy:load", "--environment", "game:make", "--python", sys.executable, "--challenge", "x")
ENGINES = [pytest.param("docker", marks=pytest.mark.container), "local"]


@pytest.fixture(autouse=True)
def project(tmp_path):
    write(tiny.make_run(tmp_path / "run").parent, SOURCES)


def init(tmp_path, files):
    write(tmp_path / "entry", files)
    return cli("init", "run", *FLAGS, "-C", "entry")


def pack(tmp_path, script, *flags):
    write(tmp_path / "entry", {"run.py": script + "\n" + (tmp_path / "entry" / "run.py").read_text()})
    return cli("pack", "run", "-C", "entry", "--all", *flags)


@pytest.mark.matrix
@pytest.mark.parametrize("engine_name", ENGINES)
def test_a_kits_list_and_the_projects(tmp_path, engine_name):
    write(tmp_path, {"requirements.txt": "-e .\n-r base.txt\n", "base.txt": "humanfriendly==10.0  # for logs\n"})
    assert init(tmp_path, {"requirements.txt": "numpy>=1\r\ninflection==0.5.1\r\n"}).json["ready"]
    script = f"import humanfriendly, inflection, numpy, sys\nassert numpy.__version__ == {tiny.np.__version__!r}"
    assert pack(tmp_path, script, "--engine", engine_name, "--strict").code == 0


@pytest.mark.container
@pytest.mark.matrix
def test_a_pipfile_a_post_build_and_a_start(tmp_path):
    files = {
        "Pipfile": '[packages]\ninflection = "==0.5.1"\n[requires]\npython_version = "3.8"\n',
        "postBuild": "#!/bin/sh\ntouch built\n",
        "start": '#!/bin/sh\nexport STARTED=1\nexec "$@"\n',
    }
    assert "though your files name 3.8" in init(tmp_path, files).out
    assert pack(tmp_path, "import inflection, os\nopen('built'), os.environ['STARTED']").code == 0


@pytest.mark.container
@pytest.mark.matrix
def test_a_conda_environment_gets_the_python_of_training(tmp_path):
    conda = "channels: [conda-forge]\ndependencies:\n  - python=3.7\n  - pip\n  - pip: [inflection==0.5.1]\n"
    assert init(tmp_path, {"environment.yml": conda, "rlsubmit.toml": f'image.base = "{conda_base()}"\n'}).json["ready"]
    assert pack(tmp_path, "import inflection, sys\nassert sys.version_info[:2] == (3, 11)").code == 0


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "six\nnumpy<1.20\n"},
        pytest.param(
            {"requirements.txt": "-r more.txt\n", "more.txt": "NumPy==1.19.5 ; sys_platform == 'linux'\n"},
            marks=pytest.mark.matrix,
        ),
        {"environment.yml": "dependencies:\n- python=3.8\n- numpy=1.19\n"},
        pytest.param({"Pipfile": '[packages]\nnumpy = "<1.20"\n'}, marks=pytest.mark.matrix),
    ],
)
def test_a_line_against_a_pin(tmp_path, files):
    result = init(tmp_path, files)
    finding = result.finding("dependency-conflict")
    assert result.code == 1 and not result.json["ready"] and finding["path"] == list(files)[-1]
    assert f"numpy {tiny.np.__version__}" in finding["message"] and "1." in finding["message"]


def test_lines_that_only_look_like_a_conflict(tmp_path):
    assert init(tmp_path, {"requirements.txt": "numpy<1.20 ; python_version < '3.8'\nnumpy>=2\n# numpy<2\n"}).code == 0


def test_a_conflict_between_dependencies_stops_pack_before_the_build(tmp_path):
    assert init(tmp_path, {"requirements.txt": "six\n"}).code == 0
    write(tmp_path / "entry", {"requirements.txt": "six\nscipy==1.10.1\n"})
    result = pack(tmp_path, "")
    finding = result.finding("dependency-conflict")
    assert (finding["path"], finding["line"]) == ("requirements.txt", 2) and "image" not in result.json
    assert "scipy==1.10.1" in finding["message"] and "requirements-pins.txt" in finding["message"]


def test_an_index_that_does_not_answer_is_no_conflict(tmp_path, monkeypatch):
    monkeypatch.setenv("RLSUBMIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{free_port()}/simple")
    result = init(tmp_path, {"requirements.txt": "six\n"})
    assert result.code == 0 and "dependency-conflict" in result.unchecked


def test_a_list_that_came_after_the_dockerfile(tmp_path):
    init(tmp_path, {})
    assert init(tmp_path, {"apt.txt": "xvfb\n"}).finding("list-unread")["path"] == "apt.txt"
    (tmp_path / "entry" / "Dockerfile").unlink()
    assert not init(tmp_path, {}).rules


def test_a_dockerfile_that_lacks_the_trainer(tmp_path):
    write(tmp_path, {"a.gin": "", "entry/Dockerfile": "FROM python:3.11-slim\n"})
    result = passing("init", "run", "--gin", "a.gin", "-C", "entry", "--challenge", "x")
    assert not result.json["ready"] and "COPY requirements-pins.txt" in result.out
    assert "dopamine-rl==" in (tmp_path / "entry" / "requirements-no-deps.txt").read_text()


def wheel(folder, name, version, tag="py3-none-any", requires=""):
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        archive.writestr(f"{name}.py", f"VERSION = {version!r}\n")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.mark.parametrize("engine_name", ENGINES)
@pytest.mark.matrix
def test_wheels_from_a_folder(tmp_path, engine_name, monkeypatch):
    wheels = tmp_path / "my wheels"
    wheel(wheels, "rlsubmit_test_game", "1.0", requires="Requires-Dist: rlsubmit-test-rules\n")
    wheel(wheels, "rlsubmit_test_game", "2.0")
    wheel(wheels, "rlsubmit_test_rules", "1.0")
    wheel(wheels, "rlsubmit_test_rules", "3.0", "cp311-cp311-win_amd64")
    wheel(wheels, "rlsubmit_test_unused", "1.0")
    assert init(tmp_path, {"requirements.txt": "rlsubmit-test-game==1.0\n"}).errors == {"dependency-conflict"}
    monkeypatch.setenv("RLSUBMIT_WHEELS", str(wheels))
    script = "import rlsubmit_test_game as a, rlsubmit_test_rules as b\nassert a.VERSION == b.VERSION == '1.0'"
    result = pack(tmp_path, script, "--engine", engine_name)
    assert result.code == 0 and "rlsubmit-test-game 1.0" in result.unchecked and "unused" not in result.unchecked
    assert "whl" not in git(tmp_path / "entry", "log", "-p") and str(wheels) not in git(tmp_path / "entry", "log", "-p")
    if engine_name == "docker":
        found = run(
            "docker",
            "run",
            "--rm",
            "--user=0",
            result.json["image"]["name"],
            "find",
            "/",
            "-xdev",
            "-name",
            "rlsubmit*.whl",
        )
        assert not found


def test_wheels_must_be_a_folder(entry):
    commit(entry)
    assert "--wheels" in cli("smoke", "-C", entry, "--wheels", "absent").json["error"]["message"]
