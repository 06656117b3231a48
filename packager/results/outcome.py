"""What a command did and found. Commands fill one in, and `report` turns it into text, JSON and the rest."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from packager.results.errors import RlsubmitError, SubmissionError, explain
from packager.results.figures import Figures
from packager.results.findings import Finding, NotChecked, passes
from packager.text.secrets import hide_secrets


@dataclass
class Step:
    """One line of the summary: the step, its figure, its time."""

    name: str
    figure: str = ""
    seconds: float | None = None


@dataclass(frozen=True)
class Exhibits:
    """What only the HTML page shows."""

    memory: Sequence[tuple[float, int]] = ()
    """Seconds and bytes."""
    training_curve: Sequence[tuple[int, float]] = ()
    """Iterations and their returns."""
    largest_files: Mapping[str, int] = field(default_factory=dict)
    clip: str | None = None
    """A GIF, in base64."""
    log_end: str = ""
    tables: Mapping[str, Sequence[tuple[str, ...]]] = field(default_factory=dict)
    """By their titles, each with its header first."""


def _ignore(text: str) -> None:
    pass


@dataclass
class Outcome:
    command: str
    subject: str = ""
    """The repository or run, as the user named it."""
    strict: bool = False
    one_of_many: bool = False
    progress: Callable[[str], None] = _ignore
    """Told what is under way, as often as that changes."""
    say: Callable[[str], None] = _ignore
    """Given lines that the user should see at once."""
    save_replay: Callable[[str, bytes], Path] | None = None
    """Set if the user wants the games' replays. It takes a file's name and content."""
    save_loss: Callable[[str, bytes], Path] | None = None
    """The same, if there is a page to show the replays of a few lost matches."""
    grades: Mapping[str, str] = field(default_factory=dict)
    """The `[rules]` table of the settings. Every finding that is added gets its severity from here."""

    steps: list[Step] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)
    """What the user must still do, though the command has done its part."""
    table: list[tuple[str, ...]] = field(default_factory=list)
    """Rows for the text report, the header first."""
    figures: Figures = field(default_factory=Figures)
    exhibits: Exhibits = field(default_factory=Exhibits)
    game_of_agents: str | None = None
    """The name of the environment that was played, if it has several agents."""
    headline: str = ""
    """The last line of a command that passed."""
    next_command: str = ""
    error: RlsubmitError | None = None

    @property
    def ok(self) -> bool:
        return self.error is None and passes(self.findings, strict=self.strict)

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else int(not self.ok)

    @contextmanager
    def step(self, name: str) -> Iterator[Step]:
        self.progress(name)
        step, started = Step(name), time.monotonic()
        yield step
        step.seconds = time.monotonic() - started
        self.steps.append(step)

    @property
    def has_errors(self) -> bool:
        return not passes(self.findings)

    def graded(self, findings: Iterable[Finding]) -> list[Finding]:
        """With the severities that the settings give them, and without those that the settings switch off."""
        graded = []
        for finding in findings:
            grade = self.grades.get(finding.rule, finding.severity)
            if grade != "off":
                graded.append(replace(finding, severity="error" if grade == "error" else "warning"))
        return graded

    def add(self, *found: Finding | NotChecked) -> None:
        self._keep(self.graded(one for one in found if isinstance(one, Finding)))
        gaps = (one for one in found if isinstance(one, NotChecked))
        self.not_checked = list(dict.fromkeys([*self.not_checked, *gaps]))

    def require(self, *found: Finding | NotChecked) -> None:
        """Adds them, and stops the command if one of them is an error."""
        self.add(*found)
        findings = self.graded(one for one in found if isinstance(one, Finding))
        if errors := [one for one in findings if one.severity == "error"]:
            raise SubmissionError(*errors)

    def fail(self, error: Exception) -> None:
        """What has stopped the command is an error, whatever the settings say of its rule."""
        if isinstance(error, SubmissionError):
            self._keep(error.findings)
        else:
            self.error = explain(error)

    def _keep(self, findings: Iterable[Finding]) -> None:
        self.findings = list(dict.fromkeys([*self.findings, *findings]))

    def hide_secrets(self) -> None:
        """Its texts may quote the user's files, and whatever her code printed."""
        self.findings = [
            replace(one, message=hide_secrets(one.message), fix=hide_secrets(one.fix)) for one in self.findings
        ]
        self.not_checked = [NotChecked(hide_secrets(one.what), hide_secrets(one.why)) for one in self.not_checked]
        self.steps = [replace(step, figure=hide_secrets(step.figure)) for step in self.steps]
        self.notes, self.to_do = list(map(hide_secrets, self.notes)), list(map(hide_secrets, self.to_do))
        if self.error:
            self.error.message, self.error.fix = hide_secrets(self.error.message), hide_secrets(self.error.fix)
