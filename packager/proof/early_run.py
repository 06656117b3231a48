"""A trainer's framework takes long to import. So the run beside the reference starts with the first, where it can."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from packager.engines.job import Job
from packager.engines.model import Engine
from packager.play.recording import Recording
from packager.play.reference import Reference
from packager.proof.entry_player import orders_beside
from packager.proof.trial import Training
from packager.settings import Settings
from packager.system.parallel import Tick, in_background


@contextmanager
def early_run(
    engine: Engine, settings: Settings, training: Training, play: Callable[[Engine, Job, Tick], Recording]
) -> Iterator[Callable[[Job], Recording | None]]:
    """Yields a function that returns that run's recording, if it is given the very job and the run went to its end."""
    expected = _expected_job(settings, training)
    neighbour = engine.neighbour() if expected else None
    if not (expected and neighbour):
        yield lambda job: None
        return
    with in_background(lambda tick: play(neighbour, expected, tick)) as result:

        def recording_of(job: Job) -> Recording | None:
            if replace(job, entry_folder=None) != expected:
                return None
            recording = result()
            return recording if recording.trace.is_complete and not recording.out_of_memory else None

        yield recording_of


def _expected_job(settings: Settings, training: Training) -> Job | None:
    reference = training.reference
    if not (isinstance(reference, Reference) and reference.by_trainer) or training.unshrunk or settings.plays_elsewhere:
        return None
    if settings.evaluation.action_timeout is not None:
        return None  # Actions that are held to a limit are timed with nothing beside them.
    episodes, orders = orders_beside(reference, reference.is_repeatable, is_agent_seen=True)
    return Job(episodes, settings.evaluation.timeout, orders)
