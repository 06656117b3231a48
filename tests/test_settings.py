import pytest
import typer

from packager.cli.app import app
from packager.results.errors import UsageError
from packager.settings import KEYS, Flags, load_settings, with_checkpoints
from packager.text.sizes import format_size, parse_size

CLEAN = '# Entrée\nversion = 1\n[evaluation]\nmemory = "8GB"\n'


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *((t, 10**10) for t in ("10GB", "10 gb", "10g", " 10 G ", "10_000MB", "10\u00a0GB")),
        ("9.5GiB", 19 * 2**29),
        ("1Gi", 2**30),
        ("12", 12),
    ],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "GB", "-1GB", "9,5GB", "10 gigs", "1e9", "9" * 5000])
def test_what_is_no_size(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text)


def test_sizes_are_shown_with_three_digits():
    assert list(map(format_size, [999, 1000, 999_700, 16_420_000, 10**10])) == [
        "999 B",
        "1 kB",
        "1 MB",
        "16.4 MB",
        "10 GB",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_as_people_save_them(encoding, end):
    assert load_settings(CLEAN.replace("\n", end).encode(encoding)) == load_settings(CLEAN.encode())


def test_flag_beats_environment_beats_file_beats_profile(monkeypatch):
    file = b'profile = "github"\n[evaluation]\nmemory = "1GB"\n[limits]\nlfs_file = "3GB"'
    assert (load_settings(file).limits.lfs_file, load_settings(file).limits.raw_file) == (3 * 10**9, 100 * 2**20)
    assert load_settings(file).evaluation.memory == 10**9
    monkeypatch.setenv("RLSUBMIT_MEMORY", "2GB")
    assert load_settings(file).evaluation.memory == 2 * 10**9
    assert load_settings(file, {"memory": "3GB"}).evaluation.memory == 3 * 10**9


@pytest.mark.parametrize(
    ("text", "message", "fix"),
    [
        ('[evaluation]\n\nmemroy = "1GB"', "line 3", "evaluation.memory"),
        ('memory = "1GB"', "line 1", "evaluation.memory"),
        ('\n[evalution]\nmemory = "1GB"', "line 2", "evaluation"),
        ("[evaluation]\nmemory = 10", "line 2: evaluation.memory: 10 is not a usable cap", "Correct"),
        ("[evaluation]\nmemory = 10GB", "line 2", "quotes"),
        ("[evaluation]\nepisodes = 0", "line 2", "Correct"),
        ("[evaluation]\ntimeout = nan", "line 2", "Correct"),
        ('[rules]\nnot-in-lsf = "off"', "line 2", "not-in-lfs"),
        ('[rules]\nagent-not-restored = "off"', "always an error", "Remove the line"),
        ('[checkpoint]\npaths = ["../up"]', "inside the repository", "Correct"),
        ('[image]\nbase = "python\\nRUN x"', "line 2", "Correct"),
        ('profile = "aicrwod"', "'aicrowd'", "Correct"),
        ("version = 2\nnew = 1", "version 2", "Upgrade"),
        pytest.param("#" * 2**21, "limit of 1 MiB", "save it as UTF-8", id="large"),
        pytest.param("a = " + "[" * 5000, "cannot be read", "Correct it", id="deep"),
    ],
)
def test_mistakes_are_named(text, message, fix):
    with pytest.raises(UsageError) as raised:
        load_settings(text.encode())
    assert message and fix
    assert message in raised.value.message and fix in raised.value.fix


def test_moving_the_checkpoint_keeps_comments():
    moved = with_checkpoints(CLEAN.encode("utf-16"), ("else where",))
    assert moved.startswith(CLEAN.encode()) and load_settings(moved).checkpoint.paths == ("else where",)


def test_every_flagged_setting_has_a_variable(monkeypatch):
    values = {"profile": "github", "remote": "contest", "engine": "local", "memory": "1GB", "platform": "linux/arm64"}
    values |= {"wheels": ".", "lean": "true", "shrink": "int8", "configuration": "rows=7"}
    for name in Flags.__annotations__:
        before = load_settings(None).values()
        monkeypatch.setenv(f"RLSUBMIT_{name.upper()}", values.get(name, "7"))
        changed = [key for key, value in load_settings(None).values().items() if value != before[key]]
        assert name in [key.rpartition(".")[2] for key in changed]
    commands = typer.main.get_command(app).commands
    flags = {parameter.name for name in ("pack", "smoke", "push") for parameter in commands[name].params}
    names = {key.rpartition(".")[2] for key in KEYS} - {"command", "function", "environment", "archive", "image"}
    assert flags & names <= set(Flags.__annotations__)
