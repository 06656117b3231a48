"""Runs rlsubmit, and signals its whole process group just before its Nth change to the world.

    python killed.py SIGNAL N ARGUMENT...

With N = 0 it only counts the changes. Counting in place of timing makes each failure repeatable.
"""

import atexit
import os
import signal
import sys

from packager.cli.app import main

number, target = getattr(signal, sys.argv[1]), int(sys.argv[2])
changes = 0
EVENTS = ("subprocess.Popen", "os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.chmod")


def audit(event, arguments):
    global changes
    if event in EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        changes += 1
        if changes == target:
            os.killpg(0, number)


sys.dont_write_bytecode = True
atexit.register(lambda: print(f"\nchanges {changes}", file=sys.stderr))
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(audit)
del sys.argv[1:3]
main()
