"""Ports and SSH keys for the servers that tests start on 127.0.0.1."""

import shutil
import socket
import time

from tests.support.commands import run, skip_or_fail


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(port):
    for _ in range(300):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.2)
    raise AssertionError(f"nothing listens on port {port}")


def make_key(path):
    """Returns the public half."""
    if not shutil.which("ssh-keygen"):
        skip_or_fail("OpenSSH is not on the PATH")
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path.with_suffix(".pub").read_text()


def ssh_command(key):
    """It reads no configuration of this machine, and remembers no host."""
    options = ["IdentitiesOnly=yes", "BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
    return " ".join([shutil.which("ssh"), "-F /dev/null", f"-i {key}", *(f"-o {option}" for option in options)])
