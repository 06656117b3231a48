"""Keys and passwords are found wherever a push would send them, and are never shown. All of them are made up here."""

import base64
import hashlib
import json
import shlex

import pytest

from packager.system.log import Log
from packager.text.secrets import find_secrets, hide_secrets
from tests.support import tiny
from tests.support.commands import cli, commit, git, passing, text

HEX = hashlib.sha512(b"made up").hexdigest()
TEXT = "".join(filter(str.isalnum, base64.b64encode(bytes.fromhex(HEX) * 3).decode()))
TOKEN = "ghp_" + TEXT[:36]
BEGIN = "-----BEGIN {} KEY{}-----".format

# Each form, with the secret's place in it, and the secret.
FORMS = [
    ('wandb.login(key="{}")', HEX[:40]),
    ("wandb.login(\n    relogin=True,\n    key='{}',\n)", HEX[:40]),
    ("!wandb login {}", HEX[:40]),
    ('os.environ["WANDB_API_KEY"] = "{}"', HEX[:40]),
    ("wandb:\n  api_key: {}", HEX[:40]),
    ("machine api.wandb.ai\n  login user\n  password {}", HEX[:40]),
    (
        json.dumps({"source": ['wandb.login(key="@")']}).replace("{", "{{").replace("}", "}}").replace("@", "{}"),
        HEX[:40],
    ),
    ('{{"username":"ann","key":"{}"}}', HEX[:32]),
    ('{{\n  "key": "{}",\n  "username": "ann"\n}}', HEX[:32]),
    ("export KAGGLE_KEY={}", HEX[:32]),
    ("KAGGLE_API_TOKEN={}", "KGAT_" + HEX[:32]),
    ('Experiment(api_key="{}")', TEXT[:25]),
    ('KEY = "{}"', f"sk-proj-{TEXT[:140]}"),
    ('KEY = "{}"', f"sk-{TEXT[:48]}"),
    ('KEY = "{}"', f"sk-ant-api03-{TEXT[:95]}"),
    ('KEY = "{}"', f"AIza{TEXT[:35]}"),
    ("login(token='{}')", f"hf_{TEXT[:34]}"),
    ("aws_secret_access_key = {}", TEXT[:40]),
    ("git+https://ann:{}@git.example.invalid/game.git", TEXT[:24]),
    ("storage = 'postgresql://optuna:{}@db.example.invalid/study'", "c0rrect-horse"),
    (BEGIN("PGP PRIVATE", " BLOCK") + "\nVersion: GnuPG v2\n\n{}\n", TEXT[:64]),
    (BEGIN("OPENSSH PRIVATE", "") + "\n{}\n", TEXT[:70]),
    ('"private_key": "' + BEGIN("PRIVATE", "") + '\\n{}\\n"', TEXT[:64]),
]
HARMLESS = [
    f"git+https://github.com/wandb/wandb@{HEX[:40]}",
    f'{{"program": "wandb", "commit": "{HEX[:40]}"}}',
    'wandb.login(key=os.environ["WANDB_API_KEY"])',
    "api_key = read_api_key_from_environment_v2()",
    "api_key = configuration.tracking.service2.credentials",
    'api_key = "YOUR_API_KEY_GOES_HERE_1234567890"',
    f'{{"key": "{HEX[:32]}", "value": 3}}',
    "https://user:password@host https://ann:${TOKEN}@host https://{user}:{secret}@host ssh://git@host:2222/a@b",
    "http://localhost:8080/@scope/package",
    f"task-{TEXT[:48]}",
    f'if line == "{BEGIN("RSA PRIVATE", "")}":',
    "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
]


@pytest.mark.parametrize(("form", "secret"), FORMS)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("utf-8-sig", "\r\n")])
def test_each_form_is_found_and_hidden(form, secret, encoding, line_end):
    content = f"# Settings\n{form.format(secret)}\n".replace("\n", line_end)
    (found,) = find_secrets(content.encode(encoding), "settings.py")
    assert found.line == content[: content.index(secret)].count("\n") + 1
    assert secret[-12:] not in hide_secrets(content) and "# Settings" in hide_secrets(content)


@pytest.mark.parametrize("line", HARMLESS)
def test_what_only_looks_like_one(line):
    assert not find_secrets(line.encode(), "train.py")


@pytest.mark.parametrize(("name", "is_secret"), [(".env", True), (".env.example", False), ("notes.txt", False)])
def test_any_password_counts_in_a_file_that_is_named_like_a_secret(name, is_secret):
    assert bool(find_secrets(b"LEVEL=3\nDB_PASSWORD=c0rrect-horse\n", name)) == is_secret


@pytest.mark.parametrize("in_lfs", [False, True])
def test_a_key_at_the_end_of_a_large_notebook(entry, in_lfs):
    attributes = (entry / ".gitattributes").read_text() + "*.ipynb filter=lfs -text\n" * in_lfs
    commit(entry, {".gitattributes": attributes, "train.ipynb": ("A" * 999 + "\n") * 3000 + TOKEN})
    assert cli("check", "-C", entry).finding("secret-committed")["line"] == 3001


def test_every_file_of_a_tag_is_searched(entry):
    commit(entry, {f"{number}.txt": "x" for number in range(2000)} | {"a/b/c.py": TOKEN})
    git(entry, "tag", "submission-v1")
    result = cli("check", "submission-v1", "-C", entry)
    assert result.finding("secret-committed")["path"] == "a/b/c.py" and "secret" not in result.unchecked


def remove_a_key_that_was_committed(entry):
    commit(entry, {"log in.py": TOKEN})
    holder = git(entry, "rev-parse", "--short=12", "HEAD")
    commit(entry, {"log in.py": "# It is in a variable now."})
    return holder


def test_a_key_in_a_commit_that_is_not_pushed(entry, remote):
    holder = remove_a_key_that_was_committed(entry)
    git(entry, "tag", "submission-v1")
    for result in (cli("check", "-C", entry), cli("push", "-C", entry)):
        finding = result.finding("secret-committed")
        assert finding["path"] == "log in.py" and holder in finding["message"] and TOKEN not in result.out
    assert not git(remote, "for-each-ref")

    rebase = shlex.split(finding["fix"])[-1]
    git(entry, "-c", "sequence.editor=sed -i 2s/pick/fixup/", "rebase", "--interactive", rebase)
    passing("check", "-C", entry)


def test_a_key_that_only_another_remote_has(entry, remote, tmp_path):
    remove_a_key_that_was_committed(entry)
    git(entry, "push", "-q", "origin", "main")
    passing("check", "-C", entry)
    git(tmp_path, "init", "--quiet", "--bare", "public.git")
    git(entry, "remote", "add", "aicrowd", (tmp_path / "public.git").as_uri())
    assert cli("check", "-C", entry).errors == {"secret-committed"}


def test_a_key_on_the_branch_after_the_tag(entry, remote):
    git(entry, "tag", "submission-v1")
    git(entry, "commit", "--allow-empty", "-m", f"Log in with {TOKEN}")
    assert "message" in cli("push", "-C", entry).finding("secret-committed")["message"]
    passing("push", "--tag-only", "-C", entry)


def test_a_log_hides_a_key_that_comes_in_pieces(monkeypatch):
    monkeypatch.setenv("TRACKER_PASSWORD", "c0rrect-horse")
    printed = f"token {TOKEN}\n{BEGIN('RSA PRIVATE', '')}\n{TEXT[:64]}\n{TEXT[64:128]}\n-----END\nas c0rrect-horse"
    with Log("test") as log:
        for start in range(0, len(printed), 7):
            log.write(printed[start : start + 7].encode())
    assert log.path.read_text() == log.tail() == f"token ***\n{BEGIN('RSA PRIVATE', '')}\n***\n-----END\nas ***"


@pytest.mark.slow
def test_a_key_that_the_entry_prints_is_in_no_report(entry, tmp_path):
    crash = f"raise ValueError('refused: ghp' + '{TOKEN[3:]}')"
    commit(entry, {"run.py": tiny.PRELUDE + tiny.RESTORE + crash})
    arguments = ("smoke", "-C", entry, "--engine", "local", "--report", "report.html")
    result = cli(*arguments)
    with open(result.json["smoke"]["log"]) as log:
        shown = [repr(result), repr(text(*arguments)), log.read(), (tmp_path / "report.html").read_text()]
    assert all("refused: ***" in one and TOKEN not in one for one in shown)
