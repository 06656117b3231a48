"""What the two launchers for Linux share. Each restricts its own process, and then becomes the command."""

from __future__ import annotations

import os
import signal
import sys


def become(command: list[str]) -> int:
    """Returns only if the command cannot be started."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{command[0]} cannot be started: {error.strerror}.", file=sys.stderr)
        return 127
