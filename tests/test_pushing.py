import subprocess

import pytest

from packager.repo.git import find_repository
from packager.repo.pointer import Pointer
from packager.repo.remote import absent_by_download
from packager.repo.snapshot import take_snapshot
from packager.text.secrets import without_passwords
from tests.support import gitea
from tests.support.commands import cli, commit, fingerprint, git, passing, text, write
from tests.support.loopback import make_key, ssh_command

TAG = "submission-v1"


@pytest.fixture
def tagged(entry):
    git(entry, "tag", "-a", "-m", "Submit", TAG)
    return entry


def assert_clone_is_whole(url, entry):
    clone = entry.parent / "clone"
    git(entry.parent, "clone", "-q", "--branch", TAG, url, clone)
    git(clone, "lfs", "install", "--local")
    git(clone, "lfs", "pull")
    assert fingerprint(clone / "checkpoints") == fingerprint(entry / "checkpoints")
    assert not passing("inspect", clone).rules


def test_pushes_objects_branch_and_tag(tagged, remote):
    git(tagged, "tag", "-a", "-m", "Private", "notes")
    git(tagged, "config", "push.followTags", "true")
    assert passing("push", "-C", tagged).json["pushed"]
    assert git(remote, "for-each-ref", "--format=%(refname:short)").split() == ["main", TAG]
    assert_clone_is_whole(remote.as_uri(), tagged)


def test_repairs_pointers_that_were_pushed_alone(tagged, remote):
    git(tagged, "push", "-q", "--no-verify", "origin", "main", TAG)
    assert cli("check", TAG, "-C", tagged).errors == {"lfs-object-not-pushed"}
    assert passing("push", TAG, "-C", tagged).rules == {"tag-name"}
    assert_clone_is_whole(remote.as_uri(), tagged)


def test_a_failing_check_pushes_nothing(entry, remote):
    commit(entry, {"add_count_ckpt.1.gz": "x"})
    git(entry, "tag", TAG)
    assert cli("push", "-C", entry).errors == {"replay-committed"}
    assert not git(remote, "for-each-ref") and not (remote / "lfs").exists()


def test_objects_sent_elsewhere_stop_the_push(tagged, remote, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "elsewhere.git")
    git(tagged, "config", "lfs.url", (tmp_path / "elsewhere.git").as_uri())
    assert cli("push", "-C", tagged).errors == {"lfs-object-not-pushed"}
    assert not git(remote, "for-each-ref")


def test_never_forces(tagged, remote):
    commit(tagged, {"theirs": "x"})
    git(tagged, "push", "-q", "origin", "main")
    git(tagged, "reset", "-q", "--hard", TAG)
    git(tagged, "config", "remote.origin.mirror", "true")
    before = git(remote, "for-each-ref")
    assert "pull" in cli("push", "-C", tagged).json["error"]["message"]
    assert git(remote, "for-each-ref") == before
    git(remote, "tag", TAG, "main")
    assert cli("push", "-C", tagged).code == 2


def test_warns_when_the_commit_was_already_submitted(tagged, remote):
    passing("push", "-C", tagged)
    git(tagged, "tag", "submission-v2")
    assert TAG in passing("push", "submission-v2", "-C", tagged).finding("tag-name")["message"]


def test_the_default_tag_is_the_highest_of_one_second(entry, remote):
    for number in (9, 10):
        git(entry, "tag", f"submission-v{number}")
    assert passing("push", "-C", entry).json["tag"] == "submission-v10"


def test_needs_a_tag_and_a_remote(entry):
    assert cli("push", "-C", entry).code == 2
    git(entry, "tag", TAG)
    assert cli("push", "-C", entry).code == cli("push", "-C", entry, "--remote", "nope").code == 2


@pytest.mark.parametrize("url", ["https://me:p@ss@host/x", "https://secret@host/x", "ssh://me:secret@host/x"])
def test_passwords_are_hidden(url):
    assert without_passwords(f"fatal: {url} failed").endswith("***@host/x failed")
    assert "secret" not in without_passwords(url) and "ss@" not in without_passwords(url)


def test_the_hook_checks_tags_and_keeps_the_other_hooks(tagged, remote):
    write(tagged, {".git/hooks/pre-push": "#!/bin/sh\ncat >> .git/seen\n"})
    passing("init", "--hook", "-C", tagged)
    assert "Nothing changed" in text("init", "--hook", "-C", tagged).out
    git(tagged, "push", "-q", "origin", TAG)
    assert TAG in (tagged / ".git" / "seen").read_text()
    assert_clone_is_whole(remote.as_uri(), tagged)

    commit(tagged, {"add_count_ckpt.1.gz": "x"})
    git(tagged, "tag", "submission-v2")
    refused = subprocess.run(["git", "-C", tagged, "push", "origin", "submission-v2"], capture_output=True, text=True)
    assert refused.returncode and "replay-committed" in refused.stdout + refused.stderr
    git(tagged, "push", "-q", "origin", "main", f":{TAG}")


def test_a_redirection_for_origin_is_followed(entry, remote, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "store.git")
    commit(entry, {".lfsconfig": f'[remote "origin"]\nlfsurl = {(tmp_path / "store.git").as_uri()}\n'})
    git(entry, "tag", TAG)
    git(entry, "remote", "rename", "origin", "aicrowd")
    passing("push", "-C", entry)
    assert (tmp_path / "store.git" / "lfs").exists()
    assert_clone_is_whole(remote.as_uri(), entry)


@pytest.fixture(scope="module")
def server():
    with gitea.gitea() as address:
        yield address


@pytest.mark.slow
@pytest.mark.xdist_group("gitea")
class TestWithAServer:
    @pytest.fixture
    def url(self, server, tagged, request):
        url = gitea.create_repository(server, request.node.name)
        git(tagged, "remote", "add", "aicrowd", url)
        return url

    def test_push_repairs_and_a_clone_is_whole(self, tagged, url):
        git(tagged, "push", "-q", "--no-verify", "aicrowd", "main")
        assert "lfs-object-not-pushed" in passing("check", "-C", tagged).unchecked
        assert cli("check", "-C", tagged, "--remote", "aicrowd").errors == {"lfs-object-not-pushed"}
        assert gitea.PASSWORD not in repr(passing("push", "-C", tagged))
        assert not passing("check", "-C", tagged, "--remote", "aicrowd").unchecked
        assert_clone_is_whole(url, tagged)

    def test_an_organiser_gets_the_weights_from_the_url(self, tagged, url):
        git(tagged, "push", "-q", "--no-verify", "aicrowd", TAG)
        assert cli("check", "--repos", url).errors == {"lfs-object-missing"}
        passing("push", "-C", tagged)
        result = passing("check", "--repos", url)
        assert result.json["repositories"][0]["weights_read"] and gitea.PASSWORD not in repr(result)

    def test_a_credential_helper_and_the_download_fallback(self, tagged, url, tmp_path):
        plain = url.replace(f"{gitea.USER}:{gitea.PASSWORD}@", "")
        write(tmp_path, {"credentials": url + "\n"})
        git(tagged, "config", "credential.helper", f"store --file {tmp_path / 'credentials'}")
        git(tagged, "remote", "set-url", "aicrowd", plain)
        passing("push", "-C", tagged)
        snapshot, absent = take_snapshot(find_repository(tagged), "HEAD"), Pointer("a" * 64, 5)
        assert absent_by_download(snapshot, plain, [*snapshot.pointers.values(), absent]) == {absent}

    def test_an_object_that_the_server_refuses(self, tagged, url):
        commit(tagged, {"checkpoints/big.bin": bytes(gitea.MAX_OBJECT + 1)})
        git(tagged, "tag", "submission-v2")
        result = cli("push", "submission-v2", "-C", tagged)
        assert result.finding("lfs-object-not-pushed")["path"] == "checkpoints/big.bin"
        assert gitea.PASSWORD not in repr(result) and not git(tagged, "ls-remote", "aicrowd")

    def test_a_wrong_password_is_never_shown(self, tagged, url):
        git(tagged, "remote", "set-url", "aicrowd", url.replace(gitea.PASSWORD, "wr0ng-secret"))
        for command in ("push", "check"):
            result = text(command, "-C", tagged, "--remote", "aicrowd")
            assert result.code == 3 and "wr0ng-secret" not in repr(result)


@pytest.mark.slow
@pytest.mark.xdist_group("gitea")
class TestOverSSH:
    @pytest.fixture
    def url(self, server, tagged, request, tmp_path, monkeypatch):
        gitea.create_repository(server, request.node.name)
        url = gitea.ssh_url(server, request.node.name, make_key(tmp_path / "key"))
        monkeypatch.setenv("GIT_SSH_COMMAND", ssh_command(tmp_path / "key"))
        git(tagged, "remote", "add", "aicrowd", url)
        return url

    def test_push_repairs_and_downloads_nothing(self, tagged, url, tmp_path, monkeypatch):
        git(tagged, "push", "-q", "--no-verify", "aicrowd", "main")
        monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
        assert cli("check", "-C", tagged, "--remote", "aicrowd").errors == {"lfs-object-not-pushed"}
        passing("push", "-C", tagged)
        trace = (tmp_path / "trace").read_text()
        assert "git-lfs push" in trace and "git-lfs fetch" not in trace
        assert_clone_is_whole(url, tagged)

    def test_the_download_fallback_where_bare_repositories_must_be_explicit(self, tagged, url, tmp_path, monkeypatch):
        passing("push", "-C", tagged)
        write(tmp_path, {"gitconfig": "[safe]\nbareRepository = explicit\n"})
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
        snapshot, absent = take_snapshot(find_repository(tagged), "HEAD"), Pointer("a" * 64, 5)
        assert absent_by_download(snapshot, url, [*snapshot.pointers.values(), absent]) == {absent}

    def test_a_refused_key_is_named(self, tagged, url, tmp_path, monkeypatch):
        make_key(tmp_path / "stranger")
        monkeypatch.setenv("GIT_SSH_COMMAND", ssh_command(tmp_path / "stranger"))
        for command in ("push", "check"):
            result = cli(command, "-C", tagged, "--remote", "aicrowd")
            assert result.code == 3 and "Permission denied (publickey)" in result.json["error"]["message"]
