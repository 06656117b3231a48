"""Strangers' Kaggle entries: `make test-wild WILD=FOLDER`. They run only in containers.

FOLDER has a clone of each repository in entries.csv, at its commit, as OWNER+NAME. A row gives our errors, and how the
entry's seats end under the unmodified `run` of kaggle-environments. Games last `steps` steps, or their full length.
"""

import csv
import json
import os
from pathlib import Path

import pytest

from packager.archives.reading import list_archive, unpack
from tests.support.archives import tar_of
from tests.support.commands import cli, run

pytestmark = [pytest.mark.wild, pytest.mark.container]

with (Path(__file__).parent / "entries.csv").open(newline="") as table:
    ROWS = {f"{row['repository']}/{row['path']}": row for row in csv.DictReader(table)}

# Each game has a process of its own, since `run` loads every seat into the one that calls it.
UNDER_KAGGLES_RUN = """
import json, os, sys
sys.path.append(sys.prefix + "/referee")
import kaggle_environments
name, seats, position, seed, steps = json.loads(sys.argv[1])
options = kaggle_environments.make(name).specification.configuration
configuration = {key: seed for key in ("seed", "randomSeed") if key in options}
game = kaggle_environments.make(name, dict(configuration, episodeSteps=steps))
other = next((one for one in game.agents if one.startswith("random")), next(iter(game.agents)))
game.run(["/kaggle_simulations/agent/main.py" if position in (None, at) else other for at in range(seats)])
ours = range(seats) if position is None else [position]
failed = [step[at].status for step in game.steps for at in ours if step[at].status in ("ERROR", "INVALID", "TIMEOUT")]
crashed = any("Traceback" in logs[at].get("stderr", "") for logs in game.logs for at in ours if logs[at:] and logs[at])
print("\\n" + ("ERROR" if failed and crashed else [*failed, "DONE"][0]))
"""


def under_kaggles_run(image, folder, *fixture):
    mount = f"{folder}:/kaggle_simulations/agent:ro"
    container = [
        "docker",
        "run",
        "--rm",
        "--network=none",
        "--cap-drop=ALL",
        "--workdir=/tmp",
        "--volume",
        mount,
        image,
    ]
    return run(*container, "python", "-c", UNDER_KAGGLES_RUN, json.dumps(fixture)).splitlines()[-1]


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_each_seat_ends_as_under_kaggles_own_run(row, tmp_path):
    entry = Path(os.environ["WILD"], row["repository"].replace("/", "+"), row["path"])
    assert entry.exists(), f"clone {row['repository']} at {row['commit']}"
    if entry.is_dir():
        entry = tar_of({str(path.relative_to(entry)): path.read_bytes() for path in entry.rglob("*") if path.is_file()})
    flags = ["--episodes", 1, "--min-return", -1e9, "--replays", "replays", "--max-steps", row["steps"] or 10**6]
    result = cli("smoke", entry, "--environment", row["game"], "--engine", "docker", *flags)

    unpack(list_archive(entry), tmp_path / "agent")
    endings = []
    for replay in sorted(result.json["replays"], key=lambda replay: replay["seed"]):
        position = replay["seat"] and replay["seat"] - 1
        steps = json.loads(Path(replay["files"][-1]).read_text())["configuration"]["episodeSteps"]
        fixture = (row["game"], replay["seats"], position, replay["seed"], steps)
        endings.append(under_kaggles_run(result.json["image"]["name"], tmp_path / "agent", *fixture))
        assert endings[-1] == replay["status"], (replay, result)
    assert (";".join(sorted(result.errors)), ";".join(sorted(set(endings)))) == (row["errors"], row["endings"]), result
