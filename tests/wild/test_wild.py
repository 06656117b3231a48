"""Strangers' checkpoints: `make test-wild WILD=FOLDER`. Nothing in them is loaded or run.

FOLDER has a clone of each repository in results.csv, at its commit, as OWNER+NAME. A result lists the packed files, or
the errors, or says that rlsubmit asks which file is meant.
"""

import csv
import json
import os
from pathlib import Path

import pytest

from tests.support.commands import cli

pytestmark = pytest.mark.wild

with (Path(__file__).parent / "results.csv").open(newline="") as table:
    ROWS = {f"{row['repository']}/{row['path']}": row for row in csv.DictReader(table)}


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_the_result_is_the_tables(row, tmp_path):
    clone = Path(os.environ["WILD"], row["repository"].replace("/", "+"))
    assert clone.is_dir(), f"clone {row['repository']} at {row['commit']} as {clone}"
    result = cli("strip", clone / row["path"], "out")
    found, iteration = ["asks"] if result.code == 2 else result.errors, ""
    if result.code == 0:
        manifest = json.loads((tmp_path / "out" / "rlsubmit-manifest.json").read_text())
        found, iteration = [one["path"] for one in manifest["files"]], str(manifest["iteration"])
    assert (";".join(sorted(found)), iteration) == (row["result"], row["iteration"]), result
