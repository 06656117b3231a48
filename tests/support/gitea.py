"""A real LFS server on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.support.commands import run, skip_or_fail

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
DISABLE_SSH = true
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
    """Gives `host:port`."""
    program = shutil.which("gitea")
    if not program:
        skip_or_fail("gitea is not on the PATH")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # It refuses to run as root, and another user may not reach its folder or pytest's.
    owner = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory() as home:
        program = shutil.copy(program, home)
        settings = Path(home) / "app.ini"
        settings.write_text(
            f"RUN_USER = {owner.pw_name}" + CONFIGURATION.format(home=home, port=port, limit=MAX_OBJECT)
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
                for _ in range(300):
                    with socket.socket() as probe:
                        if not probe.connect_ex(("127.0.0.1", port)):
                            break
                    time.sleep(0.2)
                yield f"127.0.0.1:{port}"
            finally:
                server.kill()


def create_repository(address, name):
    body = {"name": name, "private": True}
    requests.post(
        f"http://{address}/api/v1/user/repos", json=body, auth=(USER, PASSWORD), timeout=60
    ).raise_for_status()
    return f"http://{USER}:{PASSWORD}@{address}/{USER}/{name}.git"
