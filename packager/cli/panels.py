"""`--help`, with the commands and the flags in groups."""

from collections.abc import Iterable, Mapping
from typing import Any

from typer.core import TyperCommand, TyperGroup

_COMMAND_PANELS = {
    "From a run to a submission": "init pack push",
    "Checkpoints": "inspect strip record export",
    "Checking and playing": "check fix build smoke run compare history",
    "For organisers": "score",
    "This machine": "doctor clean",
}
_FLAG_PANELS = {
    "The checkpoint": "--iteration --no-slim --drop --into --shrink",
    "The trainer": "--python --gin --gin-binding --dopamine --create-agent --preset --frame-stack",
    "Your project": "--policy --environment --evaluate --entry --import --include --all --keep-copy",
    "The competition": "--profile --challenge --command --stand-in --function --vendor --package --image",
    "The game": "--opponent --games --jobs --seats --max-steps --configuration --episode --replays",
    "The image": "--lean --network --gpu --wheels --platform --build-network",
    "The test": "--engine --memory --timeout --episodes --seed --min-return --cpus --gpus --reference --no-reference",
    "The submission": "--tag --archive --dry-run --push --remote",
    "Checks in CI": "--ci --ci-source --hook",
}
_FEW_FLAGS = 12
"""Up to this many are easier to read in one list."""


def _write_panels(formatter: Any, panels: Mapping[str, str], rows: Iterable[tuple[str, Any]], rest: str) -> None:
    """Each row has a name that a panel may list, and the help to show for it."""
    left = dict(rows)
    for title, names in panels.items():
        if shown := [left.pop(name) for name in names.split() if name in left]:
            with formatter.section(title):
                formatter.write_dl(shown)
    if left:
        with formatter.section(rest):
            formatter.write_dl(list(left.values()))


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        if len(parameters) <= _FEW_FLAGS:
            return super().format_options(ctx, formatter)
        rows = [(one.opts[0], row) for one in parameters if (row := one.get_help_record(ctx))]
        arguments = " ".join(name for name, _ in rows if not name.startswith("-"))
        return _write_panels(formatter, {"Arguments": arguments, **_FLAG_PANELS}, rows, "General")


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = ((name, (name, command.get_short_help_str(formatter.width))) for name, command in self.commands.items())
        _write_panels(formatter, _COMMAND_PANELS, rows, "Other commands")
