"""The commands on a repository alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from packager.cli import options as o
from packager.cli.terminal import confirmation, execute
from packager.report import FORMATS
from packager.results.errors import UsageError
from packager.results.outcome import Outcome


def check(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[REF]", help="Default: HEAD. Or a .tar.gz, .zip or main.py.", show_default=False),
    ] = None,
    directories: Annotated[list[Path] | None, Option("-C", metavar="DIR", help="The repository. Repeatable.")] = None,
    repos: Annotated[bool, Option("--repos", help="The arguments are repositories, URLs or archives.")] = False,
    ref: Annotated[str | None, Option(metavar="REF", help="For --repos. Default: the newest submission tag.")] = None,
    challenge: Annotated[str | None, Option(metavar="ID", help="The challenge_id that --repos must have.")] = None,
    staged: Annotated[bool, Option("--staged", help="Judge the index, as a pre-commit hook must.")] = False,
    remote: Annotated[str | None, Option(metavar="NAME", help="Ask this remote for the LFS objects.")] = None,
    settings: Annotated[Path | None, Option(metavar="FILE", help="Use this in place of the commit's settings.")] = None,
    profile: o.Profile = None,
    environment: Annotated[str | None, Option(metavar="GAME", help="For an archive: Kaggle's game.")] = None,
    function: o.Function = None,
    strict: o.Strict = False,
    output: Annotated[str, Option("--format", metavar="NAME", help=f"One of {', '.join(FORMATS)}.")] = "text",
) -> None:
    """Judge a commit as a fresh clone will see it, or an archive."""
    given = names or []
    if len(given) == 1 and not repos and o.names_a_file(given[0], (directories or [Path()])[0]):
        from packager.commands import archive

        file, of_file = Path(given[0]), archive.FileOptions({"profile": profile}, settings, environment, function)
        execute(
            "check", file, output, lambda outcome: archive.check(outcome, file, of_file), strict=strict, formats=FORMATS
        )
    from packager.commands import check as command
    from packager.rules.opening import CheckOptions

    entries = [*map(str, directories or []), *(given if repos else [])]

    def work(outcome: Outcome) -> Sequence[Outcome] | None:
        if (len(given) > 1 and not repos) or (repos and not entries) or (challenge and not repos):
            message = "check takes one ref, or with --repos some repositories and perhaps a --challenge."
            raise UsageError(message, "rlsubmit check --repos DIR DIR")
        named = ref if repos or not given else given[0]
        options = CheckOptions(named or "HEAD", staged, remote, settings, {"profile": profile})
        if repos or len(entries) > 1:
            from packager.commands.check_field import check_each

            return check_each(outcome, entries, options, named if repos else options.ref, challenge)
        command.check(outcome, Path(*entries), options)
        return None

    execute("check", entries[0] if entries else ".", output, work, strict=strict, formats=FORMATS)


def fix(directory: o.Directory = Path(), yes: o.Yes = False, output: o.Format = "text") -> None:
    """Mend what check found, where that loses nothing."""
    from packager.commands import fix as command

    execute("fix", directory, output, lambda outcome: command.fix(outcome, directory, confirmation(outcome, yes=yes)))


def push(
    tag: Annotated[
        str | None, Argument(metavar="[TAG]", help="Default: the newest submission tag.", show_default=False)
    ] = None,
    directory: o.Directory = Path(),
    remote: o.Remote = None,
    tag_only: Annotated[bool, Option("--tag-only", help="Leave the branch as the remote has it.")] = False,
    profile: o.Profile = None,
    output: o.Format = "text",
) -> None:
    """Push a tag, once the remote confirms its LFS objects."""
    from packager.commands import push as command

    execute(
        "push",
        directory,
        output,
        lambda outcome: command.push(outcome, directory, tag, remote, {"profile": profile}, tag_only=tag_only),
    )


def history(directory: o.Directory = Path(), remote: o.Remote = None, output: o.Format = "text") -> None:
    """List the submissions, their returns, and which were pushed."""
    from packager.commands import history as command

    execute("history", directory, output, lambda outcome: command.history(outcome, directory, remote))
