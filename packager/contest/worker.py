"""All that one machine does for one entry: it builds it, has it played, and cleans up."""

from __future__ import annotations

import hashlib
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from packager.contest.contest import Contest
from packager.contest.entry_tar import unpack_tar
from packager.contest.gateway import open_gateway
from packager.contest.match import Side, play_match
from packager.contest.result import Played, Result
from packager.engines import open_engine
from packager.engines.model import Build
from packager.images.dockerfile import ImagePlan
from packager.images.recipe import SOURCES, python_image
from packager.repo.folder import snapshot_of
from packager.results.errors import BuildFailed, MachineError, SubmissionError, UsageError
from packager.results.findings import Finding
from packager.settings import Settings
from packager.settings.tables import EvaluationTable, ImageTable
from packager.system.paths import write_atomically
from packager.text.phrases import listing

_PYTHON = "3.11"
_THREADS = "OMP_NUM_THREADS"
"""NumPy and torch otherwise start one for each of the host's cores, and those spin while entries are being timed."""
_ONE_BUILDS_THE_REFEREE = threading.Lock()


def score_entry(contest: Contest, identity: str, entry_tar: Path | bytes, tick: Callable[[], None]) -> Played:
    """Raises if the machine or the contest is at fault. `tick` is called meanwhile, and may raise to stop it."""
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        scratch = Path(name)
        referee, tree = _referee(contest, scratch / "own" / "referee", tick), scratch / "theirs" / "scored"
        unpack_tar(entry_tar, tree)
        if not any((tree / source).is_file() for source in SOURCES):  # As in an archive.
            packages = "\n".join(["numpy", *contest.settings.archive.packages])
            write_atomically(tree / "requirements.txt", packages.encode())
            if not (tree / "runtime.txt").exists():
                write_atomically(tree / "runtime.txt", f"python-{_PYTHON}".encode())
        # What the machine could have caused must happen twice to count.
        played = _attempt(contest, referee, identity, tree, "", tick)
        return _attempt(contest, referee, identity, tree, played.chosen, tick) if played.is_doubtful else played


def _attempt(
    contest: Contest, referee: Side, identity: str, tree: Path, chosen: str, tick: Callable[[], None]
) -> Played:
    given = contest.settings
    variables = {_THREADS: str(max(1, int(given.evaluation.cpus or 1))), **given.evaluation.variables}
    settings = given.having({"evaluation.variables": variables, "image.build_memory": contest.build_memory})
    engine = open_engine(given.evaluation.engine, settings)
    try:
        build = _built(settings, referee, identity, tree, tick)
    except BuildFailed as error:
        return Played(Result("build-failed", error.cause), error.log, is_doubtful=True)
    except SubmissionError as error:
        return Played(Result(error.findings[0].rule, error.message), is_doubtful=True)
    try:
        for finding in build.findings:
            if isinstance(finding, Finding) and finding.rule == "image-too-large":
                return Played(Result(finding.rule, finding.message))
        return play_match(contest, referee, Side(engine, build), tree.parent.parent, chosen, tick)
    finally:
        engine.discard(build)


def _built(settings: Settings, referee: Side, identity: str, tree: Path, tick: Callable[[], None]) -> Build:
    snapshot = snapshot_of(tree, identity)
    if settings.evaluation.engine == "local":
        return open_engine("local", settings).build(snapshot, tree, lambda _: tick())
    with open_gateway(referee, settings, tick) as gateway:
        try:
            return open_engine(settings.evaluation.engine, gateway.for_building(settings)).build(
                snapshot, tree, lambda _: tick()
            )
        except BuildFailed as error:
            if gateway.is_offline:
                raise MachineError(error.message, "The build could not reach the network. Mend that.") from None
            if gateway.refused:
                error.cause += f"\nThe build was refused {listing(sorted(gateway.refused))}, as no public package "
                error.cause += "index. The organiser can list a host in contest.hosts."
            raise


def _referee(contest: Contest, tree: Path, tick: Callable[[], None]) -> Side:
    """Its image has only packages, because an entrant's Dockerfile can copy from any image on the machine."""
    given = contest.settings
    evaluation = EvaluationTable(memory=given.contest.memory, variables={_THREADS: "1", **given.environment.variables})
    image = ImageTable(
        platform=given.image.platform, build_network=given.image.build_network, wheels=given.image.wheels
    )
    settings = Settings(evaluation=evaluation, image=image)
    base = given.contest.image or python_image(_PYTHON)
    dockerfile = ImagePlan(base, home="/tmp", source="requirements.txt", source_files=["requirements.txt"]).dockerfile()
    tree.mkdir(parents=True)
    (tree / "Dockerfile").write_text(dockerfile)
    (tree / "requirements.txt").write_text("\n".join(contest.requirements))
    engine, digest = (
        open_engine(given.evaluation.engine, settings),
        hashlib.sha256(ascii((dockerfile, contest.requirements)).encode()),
    )
    try:
        with _ONE_BUILDS_THE_REFEREE:
            return Side(engine, engine.build(snapshot_of(tree, digest.hexdigest()), tree, lambda _: tick()))
    except SubmissionError as error:
        message = f"The referee's image cannot be built. {error.message}"
        raise UsageError(message, "Correct contest.requirements or contest.image.") from None
