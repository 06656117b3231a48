"""An environment in a container of its own, which connects to the agent as Obstacle Tower's does."""

import json

import pytest

from tests.support import tiny
from tests.support.tiny import RESTORE

AGENT = """
import json, socket
assert os.environ["OTC_EVALUATION_ENABLED"]
time.sleep(0.5)
with socket.create_server(("127.0.0.1", 5005)) as server, server.accept()[0].makefile("rw", 1) as link:
    for observation, reward, state in map(json.loads, link):
        if state == "end":
            agent.end_episode(reward)
        else:
            action = agent.begin_episode(observation) if state == "start" else agent.step(reward, observation)
            print(action, file=link, flush=True)
"""
ENVIRONMENT = """#!/usr/bin/env python
import json, os, socket, gymnasium
assert os.environ["OTC_EVALUATION_ENABLED"]
held = b"x" * 300_000_000
game = gymnasium.make("CartPole-v1")
with socket.create_connection(("127.0.0.1", 5005)).makefile("rw", 1) as link:
    for seed in range(3):
        observation, reward, state = game.reset(seed=seed)[0], 0, "start"
        while True:
            print(json.dumps([observation.tolist(), reward, state]), file=link, flush=True)
            if state == "end":
                break
            observation, reward, *over, _ = game.step(int(link.readline()))
            state = "end" if any(over) else "step"
"""
pytestmark = pytest.mark.xdist_group("port 5005")  # The local engine shares this machine's ports.
PROFILE = ("--profile", "obstacle-tower")


def with_environment(entry, script):
    (entry / "env.sh").touch(0o755)
    return {"env.sh": script, "requirements.txt": f"numpy=={tiny.np.__version__}\ngymnasium\n"}


def test_a_gym_environment_over_a_socket_is_outside_the_cap(smoke, entry, engine_name):
    result = smoke(RESTORE + AGENT, *PROFILE, "--memory", "150MB", files=with_environment(entry, ENVIRONMENT))
    assert result.code == 0, result
    assert len(result.json["smoke"]["returns"]) == 3 and min(result.json["smoke"]["returns"]) >= 8


@pytest.mark.matrix
def test_a_failing_environment_is_named(smoke, entry, engine_name):
    assert "did not start" in smoke(RESTORE + AGENT, *PROFILE).finding("environment-failed")["message"]
    result = smoke(RESTORE + AGENT, *PROFILE, files=with_environment(entry, "#!/bin/sh\necho no display\nexit 3\n"))
    assert "code 3.\nno display" in result.finding("environment-failed")["message"]


@pytest.mark.container
def test_an_environment_with_an_image_of_its_own(smoke):
    client = "import socket; s = socket.create_connection(('127.0.0.1', 5005)); s.sendall(%r); s.recv(9)"
    command = ["python", "-c", client % b'[[1, 0, 0, 0], 0, "start"]\n[0, 5, "end"]\n']
    settings = f'[environment]\nimage = "python:3.11-slim"\ncommand = {json.dumps(command)}\n'
    assert smoke(RESTORE + AGENT, *PROFILE, files={"rlsubmit.toml": settings}).json["smoke"]["returns"] == [5]
