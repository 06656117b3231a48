import importlib.resources
import json
import sys

import jsonschema
import pytest
import yaml

from packager.entry.scaffold.image import requirement_lines
from tests.support import ROOT, tiny
from tests.support.commands import cli, commit, fingerprint, git, passing, state, text, write


@pytest.fixture
def gin(tmp_path):
    files = {
        "project/configs/agent.gin": "include 'configs/base/agent.gin'\n# include 'absent.gin'\nimport lib.envs\n",
        "project/configs/base/agent.gin": "import dopamine.jax.replay_memory.replay_buffer\nRunner.name = 'é'\n",
        "project/configs/lib/envs.py": "import numpy\nfrom wrappers import wrap\n",
        "project/configs/wrappers.py": "",
        "project/configs/unrelated.py": "",
    }
    write(tmp_path, files)
    return tmp_path / "project" / "configs" / "agent.gin"


def test_writes_an_entry_once(run, gin, tmp_path):
    arguments = ("init", run, "--gin", gin, "--gin-binding", 'Runner.x = "$(y)"', "-C", "entry")
    assert "Assumed dopamine-rl 4.1.2" in passing(*arguments).json["notes"][0]
    entry = tmp_path / "entry"
    assert set(fingerprint(entry)) == {
        *("aicrowd.json", "rlsubmit.toml", "Dockerfile", "requirements.txt", "requirements-no-deps.txt"),
        *(".gitattributes", ".gitignore", ".dockerignore", "run.sh", "run.py", "rlsubmit_eval.py"),
        *("config/agent.gin", "config/agent_2.gin", "config/bindings.gin", "lib/envs.py", "wrappers.py"),
    }
    assert (entry / "config" / "agent.gin").read_text().startswith("include 'config/agent_2.gin'\n")
    assert '["config/agent.gin", "config/bindings.gin"]' in (entry / "rlsubmit.toml").read_text()
    before = state(entry)
    assert "Nothing changed" in text(*arguments).out and state(entry) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_gin_files_as_windows_saves_them(run, gin, tmp_path, encoding):
    passing("init", run, "--gin", gin, "-C", "clean")
    for path in gin.parent.rglob("*.gin"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    passing("init", run, "--gin", gin, "-C", "windows")
    assert fingerprint(tmp_path / "windows") == fingerprint(tmp_path / "clean")


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("\ninclude 'absent.gin'\n", [], "line 2"),
        ("include 'agent.gin'\n", [], "includes itself"),
        (b"\n\n# \xe9\n", [], "line 3"),
        ("", ["--gin", "absent.gin"], "absent.gin"),
        ("", ["--gin-binding", "nonsense"], "not a binding"),
        ("", ["--python", "/bin/false"], "did not answer"),
        ("", ["--dopamine", "9"], "no pins"),
        ("", ["--profile", "evalai"], "--profile"),
        ("", ["--ci", "jenkins"], "--ci"),
        ("", ["--create-agent", "x; import os"], "--create-agent"),
    ],
)
def test_bad_input_changes_nothing(run, tmp_path, content, flags, words):
    write(tmp_path, {"agent.gin": content})
    result = text("init", run, "--gin", "agent.gin", "-C", "entry", *flags)
    assert result.code == 2 and words in result.err and not (tmp_path / "entry").exists()


def test_dopamine_needs_its_configuration(run):
    assert "--gin" in cli("init", run, "-C", "entry").json["error"]["fix"]


def test_adopting_overwrites_nothing(run, gin, tmp_path):
    own = {
        "run.sh": "#!/bin/sh\npython main.py\n",
        "main.py": "",
        "environment.yml": "x",
        ".gitignore": "x",
        "aicrowd.json": "{}",
    }
    git(tmp_path, "init", "-q", "entry")
    commit(tmp_path / "entry", own | {"checkpoints/mine.h5": "x"})
    result = passing("init", run, "--gin", gin, "-C", "entry")
    assert not git(tmp_path / "entry", "diff", "HEAD") and "rlsubmit_eval.install()" in result.json["notes"][-1]
    assert {"Dockerfile", "requirements.txt", "run.py"}.isdisjoint(result.json["written"])
    assert '"evaluation/checkpoints"' in (tmp_path / "entry" / "rlsubmit.toml").read_text()


def test_a_folder_in_an_unrelated_repository_becomes_its_own(run, gin, tmp_path):
    git(tmp_path, "init", "-q")
    (tmp_path / "entry").mkdir()
    assert cli("pack", run, "-C", "entry").code == 2
    passing("init", run, "--gin", gin, "-C", "entry")
    assert (tmp_path / "entry" / ".git").is_dir() and not (tmp_path / "run.sh").exists()


def test_never_inside_the_checkpoint_folder(run, gin):
    before = fingerprint(run)
    assert cli("init", run, "--gin", gin, "-C", run / "checkpoints").code == 2 and fingerprint(run) == before


def test_users_text_stays_text(run, gin, tmp_path):
    name = 'b in/"$(touch x)".sh'
    write(tmp_path / "entry", {"rlsubmit.toml": f"[submission]\nentrypoint = '{name}'\n"})
    passing("init", run, "--gin", gin, "-C", "entry", "--challenge", 'a"\nb')
    command = next(
        line for line in (tmp_path / "entry" / "Dockerfile").read_text().splitlines() if line.startswith("CMD")
    )
    assert json.loads(command[4:]) == [f"/home/aicrowd/{name}"]
    assert json.loads((tmp_path / "entry" / "aicrowd.json").read_text())["challenge_id"] == 'a"\nb'
    assert git(tmp_path / "entry", "check-attr", "-z", "eol", name).split("\0")[2] == "lf"


@pytest.mark.slow
@pytest.mark.matrix
def test_pins_the_training_interpreter(run, gin, tmp_path):
    import numpy

    passing("init", run, "--gin", gin, "-C", "entry", "--python", sys.executable)
    pins, no_deps = ((tmp_path / "entry" / f"requirements{end}.txt").read_text() for end in ("", "-no-deps"))
    assert f"numpy=={numpy.__version__}\n" in pins and "pytest" not in pins and "dopamine-rl==4.1.2" in no_deps
    assert f'"numpy" = "{numpy.__version__}"' in (tmp_path / "entry" / "rlsubmit.toml").read_text()


def test_gpu_packages_only_when_asked():
    pins = {"jax": "0.6.2", "tensorflow-cpu": "2.21.0"}
    assert requirement_lines(pins, gpu=True) == ["jax[cuda12]==0.6.2", "tensorflow[and-cuda]==2.21.0"]
    assert "cuda" not in "".join(requirement_lines(pins, gpu=False))


def schema(name):
    return json.loads(
        (importlib.resources.files("check_jsonschema") / "builtin_schemas" / "vendor" / f"{name}.json").read_text()
    )


@pytest.mark.parametrize("source", [[], ["--ci-source", "git+https://example.com/rlsubmit.git"]])
@pytest.mark.parametrize(("host", "name"), [("github", "github-workflows"), ("gitlab", "gitlab-ci")])
def test_ci_files_fit_their_schemas(entry, host, name, source):
    (written,) = passing("init", "--ci", host, "-C", entry, *source).json["written"]
    # YAML 1.1 reads the key `on` as True.
    document = {
        "on" if key is True else key: value for key, value in yaml.safe_load((entry / written).read_text()).items()
    }
    jsonschema.validate(document, schema(name))
    assert "rlsubmit check" in str(document)


def test_the_action_fits_its_schema():
    jsonschema.validate(yaml.safe_load((ROOT / "action.yml").read_text()), schema("github-actions"))


def test_a_run_in_the_repository_is_ignored_at_once(tmp_path, gin):
    run = tiny.make_run(tmp_path / "base")
    write(run, {".gitignore": "mine\n"})
    passing("init", run, "--gin", gin, "-C", run)
    assert "ckpt" not in git(run, "status", "--porcelain", "-uall") and (run / ".gitignore").read_text().startswith(
        "mine\n"
    )


@pytest.mark.parametrize(
    "flags",
    [["--gpu"], ["--challenge", "other"], ["--profile", "github"], ["--dopamine", "4.0.9"], ["--policy", "wrappers:f"]],
)
def test_a_rerun_names_the_flag_that_it_cannot_apply(run, gin, flags, monkeypatch):
    monkeypatch.chdir(gin.parent)
    arguments = ("init", run, "--gin", gin, "--challenge", "first", "--policy", "lib.envs:f", "-C", "../entry")
    passing(*arguments)
    assert "not applied" not in passing(*arguments).out
    assert f"{flags[0]} was not applied" in passing(*arguments, *flags).out


def test_a_module_that_gin_imports_and_nobody_has(run, tmp_path):
    write(tmp_path, {"Agents/my_agent.py": "", "agent.gin": "import my_agent\nimport dopamine.jax.networks\n"})
    notes = [note for note in passing("init", run, "--gin", "agent.gin", "-C", "entry").json["notes"] if "find" in note]
    assert len(notes) == 1 and "Agents/my_agent.py" in notes[0]
