"""What an entrant's build can reach, and which clusters are joined. Each server is the test's own, on loopback."""

import contextlib
import http.server
import json
import os
import socket
import subprocess
import sys
import threading

import pytest

from packager.contest.cluster_security import is_closed
from templates.probe.contest.gateway import is_public
from tests.support.commands import RLSUBMIT, cli, run, shell
from tests.support.field import CONTEST, enter, write_contest
from tests.support.loopback import free_port, wait_for

BASE = "FROM python:3.11-slim-bookworm\n"


@contextlib.contextmanager
def server():
    """Gives its address, and the paths that it is asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{listening.server_port}", asked
        listening.shutdown()


def download(address, path, opener="urlopen"):
    return f"RUN python -c \"from urllib.request import *; {opener}('http://{address}/{path}')\"\n"


def rows(trained, folder, dockerfiles):
    entries = [enter(trained, folder / name, files={"Dockerfile": text}).name for name, text in dockerfiles.items()]
    result = cli("score", "--repos", *entries, "--settings", "contest/contest.toml", "--out", "out")
    assert result.code == 0, result.out
    return {row["entry"]: row for row in result.json["leaderboard"]}


@pytest.mark.container
def test_a_build_reaches_the_listed_host_and_nothing_else_of_this_machine(trained, tmp_path):
    with server() as (private, asked_privately), server() as (index, asked_of_the_index):
        write_contest(tmp_path, CONTEST.replace("[contest]", f'[contest]\nhosts = ["http://{index}/simple"]'))
        run("docker", "build", "-t", "rlsubmit/onbuild:test", "-", input=f"{BASE}ONBUILD ADD http://{private}/ /x\n")
        run("docker", "build", "-t", "rlsubmit/scored:test", "-", input=f"{BASE}ENV ENTRY=1\n")
        attempts = {
            "by the proxy": BASE + download(private, "proxy"),
            "by name": BASE + download(private.replace("127.0.0.1", "localhost"), "name"),
            "directly": BASE + download(private, "direct", "build_opener(ProxyHandler({})).open"),
            "add": f"{BASE}AD\\\n# A comment.\nD http://{private}/add /x\n",
            "add a variable": f"{BASE}ENV FILE=http://{private}/variable\nADD $FILE /x\n",
            "from": f"ARG REGISTRY={private}\nFROM ${{REGISTRY}}/image\n",
            "copy from": f"{BASE}COPY --from={private}/image /x /x\n",
            "another entry": f"{BASE}COPY --from=rlsubmit/scored:test /etc/hostname /x\n",
            "onbuild": "FROM rlsubmit/onbuild:test\n",
        }
        listed = (trained / "Dockerfile").read_text() + download(index, "listed")
        board = rows(trained, tmp_path, {**attempts, "listed": listed})
    assert asked_privately == [] and asked_of_the_index == ["/listed"] and board.pop("listed")["status"] == "scored"
    assert {row["status"] for row in board.values()} == {"build-failed"}
    assert private in board["by the proxy"]["message"] and "contest.hosts" in board["by the proxy"]["message"]


@pytest.mark.container
def test_a_step_that_may_fail_is_run_once_and_with_its_network(trained, tmp_path):
    with server() as (index, asked):
        write_contest(tmp_path, CONTEST.replace("[contest]", f'[contest]\nhosts = ["{index}"]'))
        optional = download(index, f"optional-{os.getpid()}").rstrip() + " || true\n"
        board = rows(trained, tmp_path, {"entry": (trained / "Dockerfile").read_text() + optional})
    assert board["entry"]["status"] == "scored" and asked == [f"/optional-{os.getpid()}"]


@pytest.mark.container
@pytest.mark.matrix
def test_a_build_installs_from_the_package_index_under_a_memory_cap(trained, tmp_path):
    write_contest(tmp_path)
    installing = f"RUN pip install --no-cache-dir six && apt-get update && echo {tmp_path.name} {os.getpid()}\n"
    ours = (trained / "Dockerfile").read_text()
    board = rows(
        trained,
        tmp_path,
        {"installs": f"{ours}USER root\n{installing}", "hungry": BASE + "RUN python -c \"b'x' * 3 * 10**9\"\n"},
    )
    assert board["installs"]["status"] == "scored" and "memory cap of 2 GB" in board["hungry"]["message"]


def test_which_addresses_are_public():
    """None of them is dialled."""
    private = "127.0.0.2 0.0.0.0 10.1.2.3 172.17.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 198.51.100.9"
    private += " ::1 fd00::1 fe80::1%eth0 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert [address for address in private.split() if is_public(address, ["198.51.100.0/28"])] == []
    assert all(is_public(address, ["198.51.100.0/28"]) for address in ("198.51.100.99", "2001:db8::1"))


def test_which_schedulers_are_closed():
    """None of them is dialled."""
    assert all(map(is_closed, ("tcp://127.0.0.1:1", "localhost:1", "tcp://[::1]:1", "tls://head.invalid:1")))
    assert not any(
        map(is_closed, ("tcp://head.invalid:1", "198.51.100.9:1", "tcp://0.0.0.0:1", "tcp://:1", "ws://a:1"))
    )


@pytest.mark.slow
def test_an_open_scheduler_is_refused_and_the_advice_sets_tls_up(contest, trained, tmp_path):
    enter(trained, tmp_path / "entry")
    arguments = ["score", "entry", "--settings", str(contest), "--out", "out", "--engine", "local", "--cluster"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # This name for the machine itself is no loopback address.
        refused = cli(*arguments, f"tcp://0.0.0.0:{listener.getsockname()[1]}")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert refused.code == 2 and not (tmp_path / "out").exists()

    commands = [line for line in refused.json["error"]["fix"].splitlines() if line.startswith("  ")]
    dumping = f"{sys.executable} -c 'import json, os; print(json.dumps(dict(os.environ)))'"
    variables, port = json.loads(shell("\n".join([*commands, dumping]))), free_port()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:
        for role in (["scheduler", "--port", str(port)], ["worker", f"tls://127.0.0.1:{port}", "--no-nanny"]):
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "dask", *role, *local], env=variables)
            )
            stack.callback(process.kill)
            wait_for(port)
        assert "Scored 1 of 1" in run(*RLSUBMIT, *arguments, f"tls://127.0.0.1:{port}", env=variables)
