"""Building other people's repositories, and what the container is allowed."""

import getpass
import os
import pickle
import shutil
import subprocess
import time

import pytest

from packager.play.loader import loader_source
from packager.trainers import TRAINERS
from tests.support import tiny
from tests.support.commands import RLSUBMIT, cli, commit, git, passing, run, skip_or_fail, text, write
from tests.support.loopback import free_port, make_key, ssh_command, wait_for
from tests.support.tiny import PLAY, RESTORE
from tests.support.training import conda_base

container = pytest.mark.container
PYTHON = {"runtime.txt": "python-3.11\n"}


def engine_address():
    return os.environ.get("DOCKER_HOST") or run("docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}")


def dockerfile(entry, old, new):
    return {"Dockerfile": (entry / "Dockerfile").read_text().replace(old, new)}


@container
def test_the_context_is_the_commit(smoke, entry):
    script = (
        "assert not {'.git', 'untracked', 'private'} & set(os.listdir())\nassert open('note').read() == 'committed'\n"
    )
    commit(
        entry,
        {
            "run.py": tiny.PRELUDE + script + RESTORE + PLAY,
            "note": "committed",
            "private": "",
            ".dockerignore": "\ufeffprivate\r\n",
        },
    )
    write(entry, {"untracked": "", "note": "edited", "run.sh": "exit 1"})
    passing("smoke", "-C", entry, "--engine", "docker")
    git(entry, "checkout", "--", ".")
    assert ".dockerignore keeps it out" in smoke("open('private')\n").finding("agent-crashed")["message"]


@container
def test_limits_and_privileges(smoke):
    script = """
status = dict(line.split(':', 1) for line in open('/proc/self/status'))
assert int(status['CapEff'], 16) == 0 and int(status['NoNewPrivs']) == 1 and os.getuid() == 1001
assert [line.split()[0] for line in open('/proc/net/route')] == ['Iface'] and os.environ['LEVEL'] == 'a $b'
def read(*names):
    paths = ['/sys/fs/cgroup/' + name for name in names]
    return next(open(path).read().split()[0] for path in paths if os.path.exists(path))
assert read('pids/pids.max', 'pids.max') == '64' and read('cpu/cpu.cfs_quota_us', 'cpu.max') == '50000'
assert 0 <= 10**10 - int(read('memory/memory.limit_in_bytes', 'memory.max')) < 2**16
assert int(read('memory/memory.memsw.limit_in_bytes', 'memory.swap.max')) <= 10**10
"""
    settings = '[evaluation]\nprocesses = 64\nvariables = { LEVEL = "a $b" }\n'
    assert smoke(script + RESTORE + PLAY, "--cpus", 0.5, files={"rlsubmit.toml": settings}).code == 0


@container
def test_the_entry_point_runs_as_aicrowd_at_the_evaluators_path(smoke, entry):
    assert smoke("assert os.getuid() == 1001\n" + RESTORE + PLAY, files=dockerfile(entry, "USER aicrowd", "")).code == 0
    result = smoke(files=dockerfile(entry, "aicrowd:aicrowd . .", "aicrowd . /app"))
    assert "/home/aicrowd/run.sh, and it is not there" in result.finding("agent-crashed")["message"]
    assert smoke(files={"rlsubmit.toml": '[submission]\nhome = "/app"\n'}).code == 0


@container
@pytest.mark.parametrize("prefix", ["RUN", "RUN --mount=type=tmpfs,target=/scratch"], ids=["classic", "buildkit"])
def test_own_dockerfile_and_its_failure(smoke, entry, prefix):
    assert smoke(
        files={"Dockerfile": f"FROM python:3.11-slim\n{prefix} echo $((6 * 7)) reasons && false\n"}
    ).errors == {"build-failed"}
    message = cli("build", "-C", entry).finding("build-failed")["message"]
    assert "echo $((6 * 7))" in message.splitlines()[0] and "42 reasons" in message
    git(entry, "checkout", "HEAD^", "--", "Dockerfile")
    result = smoke(files=dockerfile(entry, "USER aicrowd", f"USER aicrowd\n{prefix} true"))
    assert result.code == 0 and result.rules == ({"buildkit-needed"} if "--mount" in prefix else set())


@container
def test_the_arguments_that_aicrowd_passes(smoke, entry):
    lines = 'ARG NB_USER\nARG NB_UID\nRUN test "$NB_USER:$NB_UID" = aicrowd:1001\nUSER aicrowd'
    assert smoke(files=dockerfile(entry, "USER aicrowd", lines)).code == 0


@container
def test_a_credential_helper_that_is_missing(entry, tmp_path, monkeypatch):
    write(tmp_path, {"docker/config.json": '{"credsStore": "absent", "credHelpers": {"example.com": "gone"}}'})
    monkeypatch.setenv("DOCKER_HOST", engine_address())
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    passing("build", "-C", entry)


@container
def test_an_image_without_the_profiles_user(smoke):
    files = {
        "Dockerfile": f"FROM python:3.11-slim\nRUN pip install numpy=={tiny.np.__version__}\nCOPY . /home/aicrowd\n"
    }
    assert smoke(files=files).errors == {"user-missing"}
    assert smoke(files={"rlsubmit.toml": 'profile = "github"\n[submission]\nhome = "/home/aicrowd"\n'}).code == 0


@container
def test_a_dockerfile_that_does_not_parse(smoke):
    assert smoke(files={"Dockerfile": "FORM python\n"}).errors == {"build-failed"}


@container
@pytest.mark.matrix
def test_requirements_runtime_and_apt(smoke, entry):
    (entry / "Dockerfile").unlink()
    files = {
        **PYTHON,
        "apt.txt": "# tools\r\nhello\r\n",
        ".dockerignore": "checkpoints\n",
        "postBuild": "#!/bin/sh\ngit --version && curl --version && wget --version && touch built\n",
        "start": '#!/bin/sh\nexport STARTED=1\nexec "$@"\n',
    }
    script = "subprocess.run(['hello'], check=True)\nopen('built')\nos.environ['STARTED']\n"
    result = smoke(script + RESTORE + PLAY, files=files)
    assert result.code == 0 and result.json["image"]["source"] == "requirements.txt" and "own image" in result.unchecked
    assert smoke(files={"apt.txt": "hello\nx; touch y\n"}).finding("manifest-invalid")["line"] == 2


@container
@pytest.mark.matrix
def test_environment_yml_comes_before_requirements(smoke, entry):
    base = conda_base()
    (entry / "Dockerfile").unlink()
    conda = "name: entry\nchannels: [conda-forge]\ndependencies:\n  - python=3.11\n  - pip\n  - pip: [numpy]\n"
    files = {
        "environment.yml": conda,
        "requirements.txt": "no such thing",
        "rlsubmit.toml": f'[image]\nbase = "{base}"\n',
    }
    result = smoke("assert sys.prefix == '/srv/env'\n" + RESTORE + PLAY, files=files)
    assert result.code == 0 and result.json["image"]["source"] == "environment.yml"


@container
@pytest.mark.matrix
def test_a_pipfile(smoke, entry):
    (entry / "Dockerfile").unlink()
    files = {
        "Pipfile": f'[dev-packages]\nnumpy = "=={tiny.np.__version__}"\n[requires]\npython_version = "3.11"\n',
        "requirements.txt": "no such thing",
    }
    result = smoke(files=files)
    assert result.code == 0 and result.json["image"]["source"] == "Pipfile"


@container
def test_the_runtime_and_the_supervisor_on_python_36(smoke, entry, run):
    # NumPy 1 knows its own functions by another module's name.
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2), 3).replace(b"numpy._core", b"numpy.core")})
    passing("strip", run, entry / "checkpoints")
    files = {**dockerfile(entry, "python:3.11-slim-bookworm", "python:3.6-slim"), "requirements.txt": "numpy==1.19.5\n"}
    files["rlsubmit_eval.py"] = loader_source(trainer.loader for trainer in TRAINERS)
    script = "assert sys.version_info[:2] == (3, 6)\nassert b'watch.py' in open('/proc/1/cmdline', 'rb').read()\n"
    result = smoke(script + RESTORE + PLAY, files=files)
    assert result.code == 0 and result.json["smoke"]["returns"] == [30, 30, 30], result
    assert result.json["smoke"]["peak_memory_bytes"] > 0


@container
def test_image_limit(smoke):
    assert smoke(files={"rlsubmit.toml": '[limits]\nimage = "50GB"\n'}).code == 0
    assert smoke(files={"rlsubmit.toml": '[limits]\nimage = "50MB"\n'}).errors == {"image-too-large"}


@container
def test_the_size_is_that_of_the_unpacked_image(entry):
    before = passing("build", "-C", entry).json["image"]["bytes"]
    commit(entry, dockerfile(entry, "USER aicrowd", "RUN head -c 100000000 /dev/zero > /zeros\nUSER aicrowd"))
    assert passing("build", "-C", entry).json["image"]["bytes"] - before == pytest.approx(10**8, rel=0.01)


@container
def test_another_platform(entry, engine):
    commit(entry, {"Dockerfile": "FROM scratch\nCOPY run.py /\n", "rlsubmit.toml": 'profile = "github"\n'})
    image = passing("build", "-C", entry, "--platform", "linux/arm64").json["image"]
    assert engine.images.get(image["name"]).attrs["Architecture"] == "arm64"


@container
def test_new_weights_rebuild_one_layer(entry, run, engine):
    def layers():
        return engine.images.get(passing("build", "-C", entry).json["image"]["name"]).attrs["RootFS"]["Layers"]

    before = layers()
    passing("strip", run, entry / "checkpoints", "--iteration", 1)
    commit(entry)
    after = layers()
    assert before[:-1] == after[:-1] and before[-1] != after[-1]


@container
def test_follows_the_docker_context(entry, tmp_path, monkeypatch):
    host = engine_address()
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    for name, address in {"working": host, "broken": f"unix://{tmp_path}/absent"}.items():
        run("docker", "context", "create", name, "--docker", f"host={address}")
    run("docker", "context", "use", "broken")
    assert cli("build", "-C", entry).code == 3
    monkeypatch.setenv("DOCKER_CONTEXT", "working")
    passing("build", "-C", entry)


@container
@pytest.mark.matrix
def test_an_engine_over_ssh(entry, tmp_path, monkeypatch):
    program = shutil.which("sshd", path="/usr/sbin:/usr/bin") or skip_or_fail("OpenSSH's server is not installed")
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # Root's server needs it, and only Debian's service makes it.
    port, key = free_port(), tmp_path / "key"
    write(tmp_path, {"allowed": make_key(key), "bin/ssh": f'#!/bin/sh\nexec {ssh_command(key)} -q "$@"\n'})
    (tmp_path / "bin" / "ssh").chmod(0o755)
    options = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={tmp_path}/allowed", "StrictModes=no"]
    options += ["PidFile=none", "PasswordAuthentication=no", "UsePAM=no", "KbdInteractiveAuthentication=no"]
    options += [f"ForceCommand={shutil.which('docker')} -H {engine_address()} system dial-stdio"]
    with subprocess.Popen([program, "-D", "-f/dev/null", f"-h{key}", *(f"-o{o}" for o in options)]) as server:
        try:
            wait_for(port)
            monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
            monkeypatch.setenv("DOCKER_HOST", f"ssh://{getpass.getuser()}@127.0.0.1:{port}")
            result = subprocess.run([*RLSUBMIT, "smoke", "-C", entry], capture_output=True, text=True)
            assert result.returncode == 0 and "docker: weights verified, 3 episodes" in result.stdout
            assert "Traceback" not in result.stderr
        finally:
            server.terminate()


def test_no_engine(entry, run, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    for command in (["smoke", "--engine", "docker"], ["build"], ["pack", run, "--engine", "docker"]):
        result = text(*command, "-C", entry)
        assert result.code == 3 and "Start Docker" in result.err and "Traceback" not in result.err
    assert {c["name"]: c["state"] for c in passing("doctor").json["checks"]}["Docker engine"] == "warning"


def test_a_socket_that_is_not_permitted(tmp_path, monkeypatch):
    import socket

    from packager.images.connection import connect
    from packager.results.errors import MachineError

    monkeypatch.setenv("DOCKER_HOST", "unix://" + str(tmp_path / "s"))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("s")
        os.chmod("s", 0)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Root may use any socket.
        try:
            with pytest.raises(MachineError, match="may not use"):
                connect()
        finally:
            os.seteuid(user)


@container
def test_run_shows_episodes_and_writes_a_page(entry, tmp_path):
    commit(entry, {"<script>alert(1)<.bin": bytes(90_000)})
    result = text("run", "-C", entry, "--episodes", 4, "--report", "page.html")
    assert result.code == 0 and "episode 4: return 30 in 30 steps" in result.err
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == 2 and page.count("<circle") == 4 and "<h1>Passed" in page
    assert "&lt;script&gt;" in page and "<script" not in page and "//" not in page


@container
def test_shell(entry):
    output = run(*RLSUBMIT, "run", "--shell", "-C", entry, input="echo $(whoami) $(ls checkpoints/ckpt*)\n")
    assert "aicrowd checkpoints/ckpt.2" in output


@container
def test_clean_touches_only_old_images_of_ours(entry, engine, tmp_path, monkeypatch):
    """It lists the engine's real images, so this test removes its own through the same objects, and no others."""
    from packager.commands import clean

    monkeypatch.setenv("RLSUBMIT_CACHE", str(tmp_path / "cache"))
    entry = entry.rename(tmp_path / f"clean{time.time_ns()}")
    names = []
    for number in range(2):
        commit(entry, {"number": f"{number} {entry.name}"})
        names.append(passing("build", "-C", entry).json["image"]["name"])
    subprocess.run(["docker", "tag", names[0], f"mine/{entry.name}"], check=True)
    listed = {item["name"] for item in passing("clean").json["items"]}
    assert listed >= set(names) and not [name for name in listed if name.startswith(("mine/", "python:"))]

    everything = clean.kept_in_engine
    monkeypatch.setattr(clean, "kept_in_engine", lambda: (item for item in everything() if item.name in names))
    assert [item["name"] for item in passing("clean", "--yes").json["items"] if item["removed"]] == names[:1]
    passing("clean", "--yes", "--all")
    assert not engine.images.list(names[1]) and not list((tmp_path / "cache" / "logs").iterdir())
    engine.images.remove(f"mine/{entry.name}")
