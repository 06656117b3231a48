"""What a referee says is wrong with the game that it was asked for."""

from __future__ import annotations

from packager.play.events import Event
from packager.results.errors import UsageError
from packager.text.phrases import suggestion


def usage_error(refusal: Event, game: str) -> UsageError:
    what, name = refusal["what"], str(refusal["name"])
    if what == "value":
        return UsageError(f"{game} does not take the option {name}: {refusal['cause']}", "Correct that value.")
    if what == "one-seat":
        return UsageError(
            f"{game} has one seat here, and a match needs several.", "Leave --environment and --seats out."
        )
    messages = {"game": f"There is no game {name}.", "seats": f"{game} is not played with {name} seats."}
    return UsageError(messages.get(what, f"{game} has no {what} {name}."), suggestion(name, refusal["known"]))
