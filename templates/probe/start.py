"""Starts the probe in a program that imports a library of environments, with or without the loader.

A .pth file imports this module as Python starts. It imports nothing more until then, for two reasons. Most programs
that an entry starts play nothing. And a module of the entry's that hides one of Python's must do so in a test too.
"""

import sys

_LIBRARIES = ("gym", "gymnasium", "dm_env", "tf_agents")


class Trigger:
    is_armed = True

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if Trigger.is_armed and name in _LIBRARIES:
            Trigger.is_armed = False
            __import__("_rlsubmit.probe.listening")


sys.meta_path.insert(0, Trigger())
