"""A real git and LFS server on loopback."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.support.commands import run, skip_or_fail
from tests.support.loopback import free_port, wait_for

USER, PASSWORD = "entrant", "pass-w0rd-never-shown"
MAX_OBJECT = 100_000
CONFIGURATION = """
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LFS_START_SERVER = true
LFS_MAX_FILE_SIZE = {limit}
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = 127.0.0.1
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {ssh_port}
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
"""


@contextmanager
def gitea():
    """Gives the `host:port` of its HTTP server. It serves SSH too."""
    program = shutil.which("gitea")
    if not program:
        skip_or_fail("gitea is not on the PATH")
    port, ssh_port = free_port(), free_port()
    # It refuses to run as root, and another user may not reach its folder or pytest's.
    owner = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory() as home:
        program = shutil.copy(program, home)
        settings = Path(home) / "app.ini"
        settings.write_text(
            f"RUN_USER = {owner.pw_name}"
            + CONFIGURATION.format(home=home, port=port, ssh_port=ssh_port, limit=MAX_OBJECT)
        )
        for path in (home, settings):
            os.chown(path, owner.pw_uid, -1)
        options = {
            "user": owner.pw_uid,
            "cwd": home,
            "env": {"HOME": home, "USER": owner.pw_name, "PATH": "/usr/local/bin:/usr/bin:/bin"},
        }
        command = [program, "--config", str(settings)]
        run(*command, "migrate", **options)
        account = [
            f"--username={USER}",
            f"--password={PASSWORD}",
            "--email=entrant@example.com",
            "--must-change-password=false",
        ]
        run(*command, "admin", "user", "create", *account, **options)
        with subprocess.Popen(
            [*command, "web"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        ) as server:
            try:
                wait_for(port)
                wait_for(ssh_port)
                yield f"127.0.0.1:{port}"
            finally:
                server.kill()


def create_repository(address, name):
    body = {"name": name, "private": True}
    requests.post(
        f"http://{address}/api/v1/user/repos", json=body, auth=(USER, PASSWORD), timeout=60
    ).raise_for_status()
    return f"http://{USER}:{PASSWORD}@{address}/{USER}/{name}.git"


def ssh_url(address, name, public_key):
    """The repository's SSH address, for which this key is then allowed."""
    api, login = f"http://{address}/api/v1", {"auth": (USER, PASSWORD), "timeout": 60}
    requests.post(f"{api}/user/keys", json={"title": name, "key": public_key}, **login).raise_for_status()
    return requests.get(f"{api}/repos/{USER}/{name}", **login).json()["ssh_url"]
