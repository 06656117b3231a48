"""The last line of a comparison by matches: which version to submit, or why that is not known."""

from __future__ import annotations

from collections.abc import Mapping

from packager.contest.selection import Challenge, Selection
from packager.stats.sequential import CLEAR_SCORE
from packager.text.phrases import count, listing


def best_of(selection: Selection) -> str | None:
    """The leader, once every other version is behind it. A version that is alone must beat the built-in agents."""
    rivals = [one for one in selection.challenges if one in selection.versions] or list(selection.challenges)
    return selection.leader if all(map(selection.is_behind, rivals)) else None


def verdict(selection: Selection, names: Mapping[str, str]) -> str:
    leader, challenges = names[selection.leader], selection.challenges
    beaten = listing(names[one] for one in challenges if selection.is_behind(one))
    stronger = listing(names[one] for one, own in challenges.items() if own.duel.is_lost)
    games = selection.standings.games_of(selection.leader)
    failures = sum(bool(game.failures_of(selection.leader)) for game in games)
    warning = f" It failed in {failures:,} of its {count(len(games), 'game')}, so mend that first." if failures else ""
    if best_of(selection):
        though = f", though it loses to {stronger}" if stronger else ""
        return f"Submit {leader}: it is better than {beaten}{though}.{warning}"
    unsettled = {one: own for one, own in challenges.items() if not (selection.is_behind(one) or own.duel.is_lost)}
    unsettled = {one: own for one, own in unsettled.items() if one in selection.versions} or unsettled
    if any(own.duel.is_lost for one, own in challenges.items() if one in selection.versions):
        return f"No version beats all the others. {leader} has the highest rating, and loses to {stronger}.{warning}"
    if not unsettled:
        return f"{leader} loses to {stronger}.{warning}"
    total = sum(len(meeting.games) for meeting in selection.standings.meetings)
    rivals = listing(names[one] for one in unsettled)
    told = f"{leader} cannot be told apart from {rivals} after {count(total, 'game')}."
    return f"{told}{warning} {_what_would_tell(list(unsettled.values()), selection.standings.seats, total)}"


def _what_would_tell(challenges: list[Challenge], seats: int, total: int) -> str:
    if not any(one.meetings for one in challenges):
        return "They repeat the same games, so more would not help. Add a player that varies, such as random."
    needed = sum(one.duel.seeds_needed * seats * (2 if one.through else 1) for one in challenges if one.meetings)
    more = max(int(float(f"{needed:.2g}")), seats)
    close = f"Neither scores {CLEAR_SCORE:.0%}. " if all(one.duel.is_close for one in challenges) else ""
    return f"{close}That needs about {more:,} more games: give --games {total + more}."
