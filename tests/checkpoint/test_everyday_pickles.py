"""What training saves beside its weights is accepted, and what runs code is not."""

import collections
import datetime
import decimal
import io
import pathlib
import pickle
import typing
import uuid

import pytest

from packager.checkpoint.codecs.pickle_reader import read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals


def severities(data):
    return [finding.severity for finding in judge_globals(read_pickle(io.BytesIO(data), "file").globals, "file")]


@pytest.mark.parametrize("protocol", [2, 4])
def test_everyday_values(protocol):
    values = [collections.defaultdict(int), range(3), str, typing.Any, uuid.UUID(int=1), decimal.Decimal(1)]
    values += [datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC), pathlib.PureWindowsPath("runs")]
    assert not severities(pickle.dumps(values, protocol))


GETATTR = b"c__builtin__\ngetattr\nq\x01"
FUNCTIONS = b"ctorch._C\n_VariableFunctionsClass\n"


def storage(inner):
    data = pickle.dumps(0) * 3 + inner + b"." + pickle.dumps([])
    return b"ctorch.storage\n_load_from_bytes\n(" + pickle.dumps(data, 3)[2:-1] + b"tR"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"cpathlib._local\nPosixPath\n", []),
        (b"ctorch.nn.functional\nrelu\n", []),
        (b"comegaconf.dictconfig\nDictConfig\n", []),
        (GETATTR + b"(" + FUNCTIONS + b"Vtanh\ntR", []),
        (storage(b"ctorch\nFloatStorage\n"), []),
        (b"cmy_project\nNetwork\n", ["warning"]),
        (b"c__builtin__\neval\n", ["error"]),
        (b"ccommands\ngetoutput\n", ["error"]),
        (b"caiohttp.client\nClientSession\n", ["error"]),
        (GETATTR + b"(" + FUNCTIONS + b"Vfrom_file\ntR", ["error"]),
        (b"(" + GETATTR + b"(" + FUNCTIONS + b"Vtanh\ntRh\x01t", ["error"]),
        (storage(b"cos\nsystem\n"), ["error"]),
        (storage(storage(b"cos\nsystem\n")), ["error"]),
        (b"ctorch.storage\n_load_from_bytes\n", ["error"]),
    ],
)
def test_by_what_loading_would_call(data, expected):
    assert severities(data + b".") == expected
