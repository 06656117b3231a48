"""A crash names the entrant's own line, and its cause."""

import pickle

import numpy as np
import pytest

from tests.support.commands import write

pytestmark = pytest.mark.container
FILES = {"data/Table.bin": "x", "norm.pkl": pickle.dumps(np.ones(3), 0).replace(b"\n", b"\r\n")}


@pytest.mark.parametrize(
    ("line", "cause", "remedy"),
    [
        ("open('/home/me/work/data/Table.bin')", "a path on your machine", "data/Table.bin"),
        (r"open(r'C:\Users\me\data\Table.bin')", "a path on your machine", "data/Table.bin"),
        (r"open(r'data\Table.bin')", "backslashes", "data/Table.bin"),
        ("np.load('data/table.bin')", "the case matters", "data/Table.bin"),
        ("open('Table.bin')", "The commit has data/Table.bin", "data/Table.bin"),
        ("open('results/out.txt', 'w')", "git keeps no empty folder", "os.makedirs"),
        ("open('/etc/out.txt', 'w')", "may not use", "/tmp"),
        ("import pickle; pickle.load(open('norm.pkl', 'rb'))", "CRLF", "norm.pkl -text"),
        ("np.stack([])", "at run.py, line 5", "Mend run.py, line 5"),
    ],
)
def test_causes(smoke, entry, line, cause, remedy):
    (entry / "results").mkdir()
    write(entry, FILES)
    crash = smoke(line).finding("agent-crashed")
    assert cause in crash["message"] and "at run.py, line 5" in crash["message"] and remedy in crash["fix"]
