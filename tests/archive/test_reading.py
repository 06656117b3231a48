"""`check FILE`: what can be told from the listing and the text."""

import gzip
import random
import tarfile
import zipfile
from pathlib import Path

import pytest

from packager.archives import reading
from packager.archives.writing import write_tar, write_zip
from packager.results.errors import SubmissionError
from tests.support.archives import BOT, FIRST_FREE, tar_of, zip_of
from tests.support.commands import cli, fingerprint, git, passing, shell, text, write


def refusal(*arguments):
    result = cli("check", *arguments)
    assert result.code == 1 and result.errors == {"archive-invalid"}, result.out
    return result.finding("archive-invalid")


def test_each_packing_needs_no_settings_and_says_what_is_left(tmp_path):
    write(tmp_path, {"main.py": BOT})
    for path in (tar_of({"./main.py": BOT}), zip_of({"main.py": BOT}), "main.py"):
        result = passing("check", path, "--profile", "kaggle", "--strict")
        assert "the weights" in result.unchecked
        assert f"rlsubmit smoke {path} --profile kaggle" in text("check", path, "--profile", "kaggle").out


def test_a_wrapping_folder_and_its_remedy(tmp_path):
    write(tmp_path, {"my bot/main.py": BOT})
    shell("tar -czf submission.tar.gz 'my bot'")
    shell(refusal("submission.tar.gz")["fix"])
    passing("check", "submission.tar.gz")


def test_a_missing_gzip():
    assert "without gzip" in refusal(tar_of({"main.py": BOT}, mode="w"))["message"]
    assert "is a zip" in refusal(zip_of({"main.py": BOT}, "submission.tar.gz"))["message"]


@pytest.mark.parametrize(
    ("source", "words", "line"),
    [
        ("import os\nHERE = os.path.dirname(__file__)\n" + BOT, "__file__", 2),
        (BOT + "def helper():\n    pass\n", "`helper`", 3),
        (BOT + "class Net:\n    pass\n" + BOT, "`Net`", 3),
        ("def agent(observation):\n    import helper\n    return 0\n", "left sys.path", 2),
        ("\ufeff" + BOT, "byte order mark", 1),
        ("def agent(:\n", "no Python", 1),
    ],
)
def test_what_the_loader_would_trip_over(source, words, line):
    finding = refusal(tar_of({"main.py": source, "helper.py": ""}))
    assert words in finding["message"] and (finding["path"], finding["line"]) == ("main.py", line)


@pytest.mark.parametrize(
    "source",
    [
        "try:\n    HERE = __file__\nexcept NameError:\n    HERE = '.'\n" + BOT,
        "HERE = __file__ if '__file__' in globals() else '.'\n" + BOT,
        BOT + "if __name__ == '__main__':\n    from helper import main\n    print(__file__)\n",
        BOT + "def safely(observation, configuration):\n    return agent(observation, configuration)\n",
        BOT + "LIMIT = 3\n",
        f"def act(observation):\n    return {FIRST_FREE}\n",
        "import helper\ndef agent(observation):\n    import helper\n    return 0\n",
        "def agent(observation):\n    import random\n    return 0\n",
    ],
)
def test_what_only_looks_like_it(source):
    passing("check", tar_of({"main.py": source, "helper.py": "HERE = __file__\n"}), "--strict")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("../escaped.py", "", "leads outside"),
        ("a/../../escaped.py", "", "leads outside"),
        ("ABSOLUTE", "", "leads outside"),
        ("..\\escaped.py", "", "leads outside"),
        ("link", {"type": tarfile.SYMTYPE, "linkname": ".."}, "is a link"),
        ("link", {"type": tarfile.LNKTYPE, "linkname": "main.py"}, "is a link"),
        ("pipe", {"type": tarfile.FIFOTYPE}, "is a device"),
        ("main.py/inner", "", "both as a file and as a folder"),
    ],
)
def test_an_unsafe_member_is_refused_before_anything_is_written(tmp_path, monkeypatch, name, content, words):
    archive = tar_of({"main.py": BOT, name.replace("ABSOLUTE", str(tmp_path / "escaped.py")): content})
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = fingerprint(tmp_path)
    result = cli("smoke", archive, "--environment", "connectx")
    assert words in result.finding("archive-invalid")["message"] and fingerprint(tmp_path) == before


def test_a_link_in_a_zip():
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    assert "is a link" in refusal(zip_of({"main.py": BOT, link: ".."}))["message"]


def test_one_that_expands_past_the_limit_is_not_expanded():
    member = tarfile.TarInfo("zeros")
    member.size = reading.MAX_EXPANDED_BYTES + 1
    Path("bomb.tar.gz").write_bytes(gzip.compress(member.tobuf() + bytes(2**20)))
    assert "expands past 4.29 GB" in refusal("bomb.tar.gz")["message"]


def test_over_the_size_limit_the_largest_files_are_shown(tmp_path):
    noise = random.Random(0).randbytes
    archive = tar_of({"main.py": BOT, "small.bin": noise(2000), "large.bin": noise(90_000)})
    write(tmp_path, {"limits.toml": '[limits]\narchive = "50kB"\n'})
    message = cli("check", archive, "--settings", "limits.toml").finding("submission-too-large")["message"]
    assert message.index("large.bin") < message.index("small.bin")


@pytest.mark.parametrize("make", [tar_of, zip_of])
def test_a_mutated_archive_is_refused_or_reads_the_same(make):
    chance = random.Random(1)
    path = make({"main.py": BOT, "weights.bin": chance.randbytes(300)})
    whole, refused = path.read_bytes(), 0
    for _ in range(400):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])] or b"x")
        data[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(data)
        try:
            assert reading.list_archive(path).sources.get("main.py", BOT.encode()) == BOT.encode()
        except SubmissionError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(("writer", "name"), [(write_tar, "out.tar.gz"), (write_zip, "out.zip")])
def test_the_bytes_depend_on_the_content_alone(tmp_path, writer, name):
    write(tmp_path, {"one/main.py": BOT, "one/é.txt": "x", "two/main.py": BOT, "two/é.txt": "x"})
    shell("touch -d 2001-01-01 two/*; chmod 600 two/*")
    writer({path.name: path for path in sorted((tmp_path / "one").iterdir())}, tmp_path / name)
    writer({path.name: path for path in sorted((tmp_path / "two").iterdir())[::-1]}, tmp_path / f"other-{name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"other-{name}").read_bytes()


def test_codabench_wants_the_contents_at_the_root():
    flags = ["--profile", "codabench", "--function", "submission:make_agent"]
    passing("check", zip_of({"metadata": "", "submission/__init__.py": ""}), *flags, "--strict")
    assert "wrapping folder entry" in refusal(zip_of({"entry/submission/__init__.py": ""}), *flags)["message"]
    assert (
        "wrapping folder entry" in refusal(zip_of({"entry/model.py": "", "__MACOSX/entry/._model.py": ""}))["message"]
    )
    assert "takes a zip" in refusal(tar_of({"submission.py": ""}), *flags)["message"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "missing.tar.gz"], "is not a file"),
        (["check", "submission.tar.gz", "--profile", "aicrowd"], "takes no archive"),
        (["smoke", "submission.tar.gz", "--engine", "local"], "--environment connectx"),
        (["smoke", "submission.zip", "--profile", "codabench"], "--function"),
        (["smoke", "--environment", "connectx"], "are for an archive"),
    ],
)
def test_mistakes_in_the_command(arguments, words):
    tar_of({"main.py": BOT})
    zip_of({"main.py": BOT}, "submission.zip")
    result = cli(*arguments)
    assert result.code == 2 and words in result.out


def test_a_branch_that_is_named_like_an_archive_is_still_a_ref(entry):
    git(entry, "branch", "mend-run.py")
    assert passing("check", "mend-run.py", "-C", entry).json["commit"]
