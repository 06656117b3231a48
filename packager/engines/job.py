"""What is asked of one run of an entry."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packager.engines.probe import PROBE_FILE, probe_zip, watches_itself
from packager.settings import Settings

_RANDOM_EPISODES = 10
_DEADLINE_MARGIN_SECONDS = 30
"""The supervisor's own deadline matters only once rlsubmit was killed, so it comes after ours."""


@dataclass(frozen=True)
class Job:
    episodes: int
    timeout: float
    orders: Mapping[str, object] = field(default_factory=dict)
    """For the probe, which reads them as `JOB`: seeds, and a trace to record or follow."""
    clip: bool = False
    files: Mapping[str, Path] = field(default_factory=dict)
    """Files to put in the place of the commit's, by their path in the entry."""
    entry_folder: str | None = None
    """Where an earlier run found the entry, in the image."""
    unset: frozenset[str] = frozenset()
    """Variables of rlsubmit's own to go without."""

    def own_variables(self, settings: Settings, folder: str) -> dict[str, str]:
        """The variables that only rlsubmit sets. `folder` holds the files that the probe reads and writes."""
        own = {"RLSUBMIT_EVIDENCE": f"{folder}/evidence", "RLSUBMIT_EPISODES": str(self.episodes)}
        own["RLSUBMIT_PROBE"] = f"{folder}/{PROBE_FILE}"
        if self.orders:
            own["RLSUBMIT_JOB"] = f"{folder}/job.json"
        is_traced = not self.orders.keys().isdisjoint({"record", "follow", "ask", "export"})
        # An environment outside the agent counts its episodes, so it gets no extra ones.
        if not settings.has_environment and not is_traced:
            own["RLSUBMIT_RANDOM_EPISODES"] = str(self.orders.get("random_episodes", _RANDOM_EPISODES))
        if self.clip:
            own |= {"RLSUBMIT_CLIP": "1", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
        return own

    def variables(self, settings: Settings, folder: str, tree: Path) -> dict[str, str]:
        unset = self.unset | {"RLSUBMIT_PROBE"} if watches_itself(tree, self.files) else self.unset
        own = {name: value for name, value in self.own_variables(settings, folder).items() if name not in unset}
        return {"PYTHONUNBUFFERED": "1", **settings.evaluation.variables, **own}

    def own_files(self) -> dict[str, bytes]:
        return {"job.json": json.dumps(self.orders).encode(), PROBE_FILE: probe_zip()}

    def for_supervisor(self, settings: Settings, start_up: list[str], home: str, folder: str) -> str:
        """The argument of `watch.py`. `start_up` is the image's ENTRYPOINT, and `home` holds the entry."""
        command = list(settings.evaluation.command) or [posixpath.join(home, settings.submission.entrypoint)]
        return json.dumps(
            {
                "command": [*start_up, *command],
                "folder": home if settings.evaluation.command else None,
                "stand_ins": [posixpath.join(home, path) for path in settings.evaluation.stand_ins],
                "evidence": f"{folder}/evidence",
                "port": settings.environment.agent_port if settings.has_environment else None,
                "cap": settings.evaluation.memory,
                "deadline": self.timeout + _DEADLINE_MARGIN_SECONDS,
            }
        )
