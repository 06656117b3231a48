"""Kills, full disks, a source that moves, an engine that stops, and two packs at once.

FAULT_POINTS=all tries every point at which a command can be killed, in place of an even spread of them.
"""

import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest

from packager.engines.containers import OWNER_LABEL
from tests.support import ROOT, tiny
from tests.support.commands import RLSUBMIT, cli, commit, fingerprint, git, passing, skip_or_fail, state, write
from tests.support.commands import run as run_program
from tests.support.project import SOURCES

pytestmark = pytest.mark.slow
SIGNALS = pytest.mark.parametrize("name", ["SIGKILL", pytest.param("SIGINT", marks=pytest.mark.matrix)])
WORK = {"tiny_agent.py": "# Unfinished.\n", "notes.txt": "untracked"}
AS_IN_A_TERMINAL = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
WAITING = tiny.PRELUDE + tiny.RESTORE + "time.sleep(3)\n" + tiny.PLAY


def kills(name, scene, *arguments, points=10):
    """For each point: restore the scene, kill the command there, and yield."""
    saved = shutil.copytree(scene, scene.with_name(scene.name + "-saved"), symlinks=True)

    def attempt(point):
        command = [sys.executable, "-I", ROOT / "tests" / "support" / "killed.py", name, point, *arguments]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, start_new_session=True)

    whole = attempt(0)
    total = int(whole.stderr.split()[-1])
    # The last changes are those that publish, so they get the most attention.
    spread = {*range(1, total, max(1, total // points)), *range(max(1, total - 3 * points), total + 1, 3)}
    killed = 0
    for point in range(1, total + 1) if os.environ.get("FAULT_POINTS") == "all" else sorted(spread):
        for path in scene.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, scene, symlinks=True, dirs_exist_ok=True)
        result = attempt(point)
        assert result.returncode in (whole.returncode, 130, -signal.SIGKILL, -signal.SIGINT), (
            result.stdout + result.stderr
        )
        assert "Traceback" not in result.stderr, result.stderr
        killed += result.returncode != whole.returncode
        yield
    assert killed >= min(points, total) - 1


def with_work(entry):
    write(entry, {**WORK, "tiny_agent.py": (entry / "tiny_agent.py").read_text() + WORK["tiny_agent.py"]})
    return {name: (entry / name).read_bytes() for name in WORK}


def assert_intact(entry, work):
    assert {name: (entry / name).read_bytes() for name in work} == work


@SIGNALS
def test_strip(name, run, tmp_path):
    training = fingerprint(run)
    passing("strip", run, "new")
    passing("strip", run, "out", "--iteration", 1)
    old, new = fingerprint(tmp_path / "out"), fingerprint(tmp_path / "new")
    for _ in kills(name, tmp_path, "strip", run, "out"):
        assert fingerprint(tmp_path / "out") in (old, new) or not (tmp_path / "out").exists()
        passing("strip", run, "out")
        assert fingerprint(tmp_path / "out") == new and fingerprint(run) == training
        assert not list(tmp_path.glob(".rlsubmit*"))


def scene_for_init(tmp_path, monkeypatch):
    """Returns init's arguments, and the entry that they give when nothing goes wrong."""
    write(tiny.make_run(tmp_path / "project" / "run").parent, {**SOURCES, "levels/1.txt": ""})
    monkeypatch.chdir(tmp_path / "project")
    arguments = ["init", tmp_path / "project" / "run", "--policy", "own_policy:load", "--environment", "game:make"]
    arguments += ["--include", "levels", "--hook", "-C"]
    passing(*arguments, tmp_path / "whole")
    return arguments, what_init_made(tmp_path / "whole")


def what_init_made(entry):
    names = ("config", "hooks/pre-push", "hooks/post-merge")
    records = {name: sorted((entry / ".git" / name).read_text().splitlines()) for name in names}
    return fingerprint(entry), fingerprint(entry / ".git" / "rlsubmit", skip=["hooks"]), records


@SIGNALS
def test_init(name, tmp_path, monkeypatch):
    arguments, whole = scene_for_init(tmp_path, monkeypatch)
    (tmp_path / "scene").mkdir()
    entry = tmp_path / "scene" / "entry"
    for _ in kills(name, tmp_path / "scene", *arguments, entry):
        assert not passing(*arguments, entry).json["kept"] and what_init_made(entry) == whole


def test_pack_refuses_half_an_entry_and_init_keeps_what_she_edited(tmp_path, monkeypatch):
    arguments, _ = scene_for_init(tmp_path, monkeypatch)
    dying = "import os, sys; sys.addaudithook(lambda *_: os.path.exists('../entry/Dockerfile') and os._exit(137))"
    program = f"{dying}; from packager.cli.app import main; main()"
    assert subprocess.call([sys.executable, "-I", "-c", program, *map(str, arguments), "../entry"]) == 137
    assert "interrupted" in cli("pack", "run", "-C", "../entry").json["error"]["message"]
    write(tmp_path, {"entry/run.sh": "#!/bin/sh\npython run.py --mine\n"})
    assert passing(*arguments, "../entry").json["kept"] == ["run.sh"]


@SIGNALS
def test_pack(name, entry, run, tmp_path, monkeypatch):
    passing("smoke", "-C", entry, "--engine", "local")
    training, work = fingerprint(run), with_work(entry)
    arguments = ("pack", run, "-C", entry, "--engine", "local", "--iteration", 1)
    for number, _ in enumerate(kills(name, tmp_path, *arguments)):
        assert_intact(entry, work)
        result = passing(*arguments)
        monkeypatch.setenv("RLSUBMIT_TIMEOUT", str(1000 + number))  # So that the next pack remembers no pass.
        assert git(entry, "tag") == "submission-v1" and git(entry, "rev-list", "--count", "HEAD") == "2"
        assert git(entry, "rev-parse", "submission-v1^{}", "HEAD").split() == [result.json["commit"]] * 2
        assert git(entry, "status", "--porcelain", "--ignored") == "?? notes.txt" and fingerprint(run) == training


@SIGNALS
def test_a_failing_pack_never_leaves_a_tag(name, entry, run, tmp_path):
    commit(entry, {"run.py": "import rlsubmit_eval\nrlsubmit_eval.install()\n"})
    before = state(entry)
    for _ in kills(name, tmp_path, "pack", run, "-C", entry, "--engine", "local", "--iteration", 1, points=3):
        assert state(entry) == before


@SIGNALS
def test_fix(name, entry, tmp_path):
    (entry / "run.sh").chmod(0o644)
    files = {
        ".gitattributes": "",
        "run.sh": "#!/bin/sh\r\n",
        "a b/$store$_x_ckpt.1.gz": "replay",
        "big": bytes(6 * 10**6),
    }
    commit(entry, files)
    work = with_work(entry) | {"a b/$store$_x_ckpt.1.gz": b"replay", "big": files["big"]}
    for _ in kills(name, tmp_path, "fix", "--yes", "-C", entry):
        assert not passing("fix", "--yes", "-C", entry).rules
        assert_intact(entry, work)
        assert (
            git(entry, "diff", "--name-only") == "tiny_agent.py"
            and git(entry, "ls-files", "-o", "--exclude-standard") == "notes.txt"
        )


@SIGNALS
def test_push(name, entry, remote, tmp_path):
    git(entry, "tag", "submission-v1")
    for _ in kills(name, tmp_path, "push", "-C", entry, points=6):
        if git(remote, "for-each-ref"):
            passing("check", "submission-v1", "-C", remote)
        passing("push", "-C", entry)
        assert "weights" not in passing("check", "submission-v1", "-C", remote).unchecked


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder], capture_output=True).returncode:
        skip_or_fail("mounting a small disk needs root")
    yield folder
    run_program("umount", "--lazy", folder)


def fill(disk, leaving):
    (disk / "filler").unlink(missing_ok=True)
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))


def test_a_full_disk_during_init(small_disk, tmp_path, monkeypatch):
    arguments, whole = scene_for_init(tmp_path, monkeypatch)
    entry, codes = small_disk / "entry", []
    for pages in range(0, 84, 1 if os.environ.get("FAULT_POINTS") == "all" else 5):
        shutil.rmtree(entry, ignore_errors=True)
        fill(small_disk, pages * 4096)
        result = cli(*arguments, entry)
        codes.append(result.code)
        assert result.code == 0 or "Free some disk space" in result.json["error"]["fix"], result.out
        (small_disk / "filler").unlink()
        assert not passing(*arguments, entry).json["kept"] and what_init_made(entry) == whole, pages
    assert set(codes) == {0, 3}


def test_a_full_disk(small_disk, entry, run):
    entry, training = shutil.copytree(entry, small_disk / "entry"), fingerprint(run)
    work = with_work(entry)
    fill(small_disk, 4096)
    assert cli("strip", run, small_disk / "out").code == 3 and not (small_disk / "out").exists()
    codes = []
    for pages in (*range(0, 16, 2), 24, 32, 40, 48, 56, 64, 200):
        fill(small_disk, pages * 4096)
        result = cli("pack", run, "-C", entry, "--engine", "local", "--iteration", 1)
        codes.append(result.code)
        assert result.code == 0 or (result.code == 3 and "Free some disk space" in result.json["error"]["fix"]), (
            result.out
        )
        assert bool(git(entry, "tag")) == (0 in codes)
        assert_intact(entry, work)
    assert (codes[0], codes[-1]) == (3, 0) and fingerprint(run) == training


@pytest.mark.parametrize("moment", ["tensors_to_drop", "copying"])
@pytest.mark.parametrize("change", ["vanish", "rewrite", "truncate"])
def test_the_source_changes_in_mid_copy(run, tmp_path, monkeypatch, change, moment):
    from packager.checkpoint.codecs import pickle_writer
    from packager.entry import stripping

    source = run / "checkpoints" / "ckpt.2"
    owner, name = (stripping, moment) if moment != "copying" else (pickle_writer._Writer, "_call")
    original = getattr(owner, name)

    def interfere(*arguments, **options):
        monkeypatch.setattr(owner, name, original)
        data = {"rewrite": (source.with_name("ckpt.1")).read_bytes(), "truncate": b"\x80\x04"}.get(change)
        source.write_bytes(data) if data else source.unlink()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, interfere)
    assert "changed or vanished" in cli("strip", run, "out").finding("checkpoint-incomplete")["message"]
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    source.unlink(missing_ok=True)
    assert passing("strip", run, "out").json["checkpoint"]["iteration"] == 1


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def start(*arguments, **options):
    return subprocess.Popen(
        [*RLSUBMIT, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def agent_of(process):
    def find():
        with contextlib.suppress(psutil.Error):
            return next(
                (p for p in psutil.Process(process.pid).children(recursive=True) if "run.py" in p.cmdline()), None
            )

    return wait_for(find)


@pytest.mark.parametrize("victim", ["the group", "git alone"])
def test_a_signal_while_git_streams_a_large_file(entry, victim):
    content = os.urandom(10**6) * 100
    write(entry, {"encoder.bin": content})
    git(entry, "-c", "core.compression=0", "add", "encoder.bin")
    blob = git(entry, "rev-parse", ":encoder.bin")

    def reader_in_mid_file():
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(process.pid).children()
            return next((p for p in children if blob in p.cmdline() and p.io_counters().write_chars), None)

    with start("fix", "--yes", "-C", entry, **AS_IN_A_TERMINAL) as process:
        while not (reader := reader_in_mid_file()):
            assert process.poll() is None
        os.killpg(process.pid, signal.SIGINT) if victim == "the group" else reader.kill()
        assert process.wait() == (130 if victim == "the group" else 3)
    cli("fix", "--yes", "-C", entry)
    assert f"oid sha256:{hashlib.sha256(content).hexdigest()}" in git(entry, "show", ":encoder.bin")


def test_two_packs_at_once_and_work_during_a_pack(entry, run):
    write(entry, {"run.py": WAITING})
    with start("pack", run, "-C", entry, "--engine", "local") as first:
        agent_of(first)
        assert "Another rlsubmit" in cli("pack", run, "-C", entry, "--engine", "local").json["error"]["message"]
        write(entry, {"run.py": "later work", "staged": "x"})
        git(entry, "add", "staged")
        assert first.wait() == 0, first.stdout.read()
    assert git(entry, "tag") == "submission-v1" and git(entry, "show", "HEAD:run.py") == WAITING.strip()
    assert git(entry, "status", "--porcelain").splitlines() == ["M run.py", "A  staged"]


def test_a_commit_during_a_pack_is_not_lost(entry, run):
    write(entry, {"run.py": WAITING})
    with start("pack", run, "-C", entry, "--engine", "local") as process:
        agent_of(process)
        commit(entry, {"meanwhile": "x"})
        before = state(entry)
        assert process.wait() == 2
    assert state(entry) == before


def test_the_local_agent_dies_with_rlsubmit(entry):
    commit(entry, {"run.py": WAITING.replace("sleep(3)", "sleep(600)")})
    with start("smoke", "-C", entry, "--engine", "local") as process:
        agent = agent_of(process)
        process.kill()
    wait_for(lambda: not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE)


def containers_of(engine, process, **options):
    found = engine.containers.list(filters={"label": OWNER_LABEL}, ignore_removed=True, **options)
    return [container for container in found if container.labels[OWNER_LABEL].split("/")[1] == str(process.pid)]


@pytest.mark.container
@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.matrix), signal.SIGKILL]
)
def test_no_container_outlives_a_rerun(entry, run, engine, number):
    write(entry, {"run.py": WAITING})
    before = state(entry)
    with start("pack", run, "-C", entry, "--engine", "docker", **AS_IN_A_TERMINAL) as process:
        wait_for(lambda: containers_of(engine, process))
        os.killpg(process.pid, number)
        assert process.wait() == (-9 if number == signal.SIGKILL else 130)
    assert state(entry) == before
    assert number == signal.SIGKILL or not containers_of(engine, process, all=True)
    passing("pack", run, "-C", entry, "--engine", "docker")
    assert not containers_of(engine, process, all=True)


@contextlib.contextmanager
def relay(path, target):
    """A socket in front of the engine's. Closing it is, to a client, the engine's going away."""
    links = []

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                client, upstream = server.accept()[0], socket.socket(socket.AF_UNIX)
                upstream.connect(target)
                links.extend((client, upstream))
                for pair in ((client, upstream), (upstream, client)):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path.name)
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield f"unix://{path}"
        for link in (server, *links):
            with contextlib.suppress(OSError), link:
                link.shutdown(socket.SHUT_RDWR)


@pytest.mark.container
def test_the_engine_goes_away_in_mid_run(entry, run, engine, tmp_path):
    write(entry, {"run.py": WAITING})
    before = state(entry)
    with relay(tmp_path / "s", engine.api._custom_adapter.socket_path) as address:
        process = start("pack", run, "-C", entry, env={**os.environ, "DOCKER_HOST": address})
        wait_for(lambda: containers_of(engine, process))
    assert "stopped answering" in process.communicate()[0] and process.returncode == 3 and state(entry) == before
    passing("pack", run, "-C", entry, "--engine", "docker")
    assert not containers_of(engine, process, all=True)


@pytest.mark.container
def test_a_container_that_is_stopped_from_outside_blames_the_machine(entry, engine):
    commit(entry, {"run.py": WAITING})
    with start("smoke", "-C", entry, "--engine", "docker") as process:
        wait_for(lambda: containers_of(engine, process))[0].kill()
        assert process.wait() == 3
