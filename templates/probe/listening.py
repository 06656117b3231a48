"""Importing this module starts the watch. `attach` then connects the entry's loader to it."""

import importlib
from typing import Any, Dict

from .crashes import watch_threads_and_children
from .entry import listeners, listens_to, loader
from .environments import watch_environments
from .evidence import JOB, announce, emit
from .generators import move_jax_keys
from .policies import watch_policies
from .readers import watch_readers
from .seeds import seed_loading


def attach(names: Dict[str, Any]) -> None:
    """The loader's last line calls this with its globals."""
    loader.names, loader.is_imported = names, True
    names["_tell"] = _hear
    watch_policies(loader._Policy)
    for module in ("trainers", *JOB.get("modules", ())):
        importlib.import_module("." + module, __package__)
    seed_loading()


def _hear(event: str, **details: Any) -> None:
    listeners[event](**details)


listens_to("install")(announce)
listens_to("loading")(seed_loading)


@listens_to("agents")
def _report_agents(name: str) -> None:
    emit("agents", name=name)


@listens_to("failure")
def _report_failure(**details: Any) -> None:
    """It is reported before it is raised, so that catching it hides nothing."""
    emit("failure", **details)


watch_environments()
watch_readers()
move_jax_keys()
watch_threads_and_children()
