"""The loader that entries carry."""

import ast
import io
import subprocess
import sys
import zipfile

import pytest
import tomlkit
from hypothesis import given, strategies

from packager.engines.probe import probe_zip
from packager.play.loader import NameCollision, loader_source
from packager.trainers import TRAINERS
from templates.loader import settings
from tests.support.commands import write

PARTS = {trainer.name: [trainer.loader] for trainer in TRAINERS}
PARTS["all together"] = [trainer.loader for trainer in TRAINERS]


@pytest.mark.parametrize("name", PARTS)
def test_the_loader_is_python_36_and_imports_alone(name, tmp_path):
    source = loader_source(PARTS[name], "connectx")
    ast.parse(source, feature_version=(3, 6))
    write(tmp_path, {"rlsubmit_eval.py": source})
    calls = "import rlsubmit_eval as r; r.install(); r.record_episode, r.play, r.checkpoint_dir, r.episodes"
    subprocess.run([sys.executable, "-S", "-c", calls], check=True)
    # Every name that a part uses must have come along with it.
    subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F", "."], check=True)


@pytest.mark.parametrize(
    "code", ["def _wrap(): pass", "class RestoreError: pass", "_installers = []", "a, json = 1, 2"]
)
def test_a_name_that_two_parts_define_is_refused(code, tmp_path):
    write(tmp_path, {"part.py": f'"""A part."""\nfrom .hooks import _skip\n{code}\n'})
    with pytest.raises(NameCollision, match=r"part\.py"):
        loader_source([tmp_path / "part.py"])


def test_the_probe_is_python_36():
    with zipfile.ZipFile(io.BytesIO(probe_zip())) as archive:
        for name in archive.namelist():
            ast.parse(archive.read(name), name, feature_version=(3, 6))


def test_no_loader_holds_the_probe():
    source = loader_source(PARTS["all together"], "connectx")
    assert not [word for word in ("settrace", "RLSUBMIT_EVIDENCE", "RLSUBMIT_JOB") if word in source]


def read_by_the_loader(content, key, folder):
    (folder / "rlsubmit.toml").write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "_ROOT", str(folder))
        return settings._setting(key)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        'policy = { actions = "sampled", paths = ["a", "b"] }',
        "[policy]\npaths = ['a\\new', 'c:\\users\\']",
        '[ "policy" ]  # [other]\n\'paths\' = [  # "x",\n  "a # b",\n  "]",\n]\nactions = "greedy"',
        'policy . paths = "a\\u00e9\\U0001F600\\t\\"b\\\\"',
        '[policy]\npaths = """\na\\\n   b"c""""',
        "[policy]\npaths = '''\nit's'''",
        '[evaluation]\ncommand = """\n[policy]\npaths = "no"\n"""\nmin_return = -1.5e3\n[policy]\npaths = []',
        '[evaluation]\nvariables = { A = "1", "policy.paths" = "no" }\n[policy]\npaths = ["yes"]',
    ],
)
def test_the_loader_reads_settings_as_the_command_does(text, line_end, encoding, tmp_path):
    content = text.replace("\n", line_end).encode(encoding)
    for name, value in tomlkit.parse(text).unwrap()["policy"].items():
        assert read_by_the_loader(content, f"policy.{name}", tmp_path) == value


@given(strategies.lists(strategies.text()))
def test_any_text_that_the_command_writes_reaches_the_loader(tmp_path_factory, texts):
    content = tomlkit.dumps({"policy": {"paths": texts}}).encode()
    assert read_by_the_loader(content, "policy.paths", tmp_path_factory.getbasetemp()) == texts
