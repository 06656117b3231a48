"""The verdict on how an archive's seats ended."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from packager.results.findings import Finding
from packager.targets.kaggle.arena import described
from packager.targets.kaggle.events import Game, Seat
from packager.targets.kaggle.loader_rules import FIND_THE_FOLDER, IMPORT_EARLY, MAIN, displaced
from packager.text.phrases import count, duration


def judge_games(games: Sequence[Game], files: Set[str]) -> Iterator[Finding]:
    """`files` are the archive's. There is at most one error, since any others would follow from it."""
    for game in games:
        finding = _failure(game, game.first_to_fail, files) if game.first_to_fail else _overrun(game)
        if finding and game.replay:
            finding = replace(finding, message=f"{finding.message}\nThe replay: {game.replay}")
        if finding and game.is_contested:
            yield finding
            return
        if finding:
            fix = f"No competition is known to play this game with {count(len(game.seats), 'seat')}. If yours does: "
            yield replace(finding, fix=fix + finding.fix, severity="warning")
    if name := next((seat.displaced_by for game in games for seat in game.ours if seat.displaced_by), None):
        yield replace(displaced(name), severity="warning")


def _failure(game: Game, seat: Seat, files: Set[str]) -> Finding:
    who = f"seat {[one is seat for one in game.seats].index(True) + 1}" if game.position is None else "it"
    ended = f"{described(game)}, {who} ended {seat.status} at step {seat.failed_at}."
    cause = f"\n{seat.error}" if seat.error else ""
    if seat.status == "TIMEOUT":
        message = f"{ended} It used up the {duration(seat.bank)} that it has for overruns, loading included."
        return Finding("timed-out", MAIN, message, "Make it load and act faster.")
    if seat.displaced_by:
        finding = displaced(seat.displaced_by)
        return replace(finding, message=f"{finding.message}\n{ended}{cause}")
    if seat.status == "INVALID":
        fix = "Return a legal action, in plain Python values: int(action), or array.tolist()."
        return Finding("invalid-action", MAIN, f"{ended} It returned {seat.shown}{cause}", fix)
    return Finding("agent-crashed", MAIN, ended + cause, remedy_for(seat.error or "", files))


def _overrun(game: Game) -> Finding | None:
    if game.seconds <= game.run_timeout:
        return None
    message = f"{described(game)}, the seats had taken all of the game's {game.run_timeout:g} s by step {game.steps}."
    fix = "Make the agent act faster. If the competition allows more, give --configuration runTimeout=SECONDS."
    return Finding("timed-out", MAIN, message, fix)


def remedy_for(exception: str, files: Set[str], otherwise: str = "Mend that, and try again.") -> str:
    module = re.search(r"No module named '(\w+)", exception)
    if "'__file__' is not defined" in exception:
        return f"Kaggle executes the text of main.py, so it has no __file__. {FIND_THE_FOLDER}"
    if module and any(name == f"{module[1]}.py" or name.startswith(f"{module[1]}/") for name in files):
        return f"Once main.py is loaded, the archive's folder has left sys.path. {IMPORT_EARLY}"
    if module:
        fix = (
            f"Kaggle is not known to have {module[1]}. Put it into the archive, as `rlsubmit init --vendor NAME` does. "
        )
        return fix + "If you know that it is there, give smoke --package NAME, or list it in archive.packages."
    if re.search(r"No such file|FileNotFound|does not exist", exception):
        return f"Kaggle does not start in the archive's folder, so a relative path leads elsewhere. {FIND_THE_FOLDER}"
    if re.search(r"takes \d positional arguments? but \d were given", exception):
        return "Kaggle counts a method's `self` as a parameter. End main.py with: def agent(observation, configuration)"
    return otherwise
