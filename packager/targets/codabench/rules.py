"""What reading a zip tells of how Codabench's worker would take it."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from packager.archives.reading import Listing
from packager.checkpoint.names import is_desktop_litter
from packager.results.findings import Finding, NotChecked
from packager.settings import Settings
from packager.system.python_imports import nodes_of
from packager.targets.archive.checking import not_at_the_root
from packager.targets.codabench.worker import DEFAULT_PYTHON, METADATA_FILES, command_in, paths_in


def own_command(listing: Listing) -> list[str]:
    """The worker passes over metadata that it cannot read."""
    try:
        return command_in(listing.notices)
    except ValueError:
        return []


def judge_layout(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
    if listing.packing != "zip":
        yield Finding("archive-invalid", str(listing.path), "Codabench takes a zip.", "Zip the contents of the folder.")
    names = [name for name in listing.sizes if not is_desktop_litter(name)]
    tops = {name.partition("/")[0] for name in names}
    if settings.archive.function:
        module = settings.archive.function.partition(":")[0].replace(".", "/")
        wanted = [f"{module}.py", f"{module}/__init__.py"]
        if listing.sizes.keys().isdisjoint(wanted):
            yield not_at_the_root(listing, wanted)
    elif len(tops) == 1 and tops.isdisjoint(names) and f"{min(tops)}/__init__.py" not in names:
        yield not_at_the_root(listing, [names[0].partition("/")[2]])
    elif not own_command(listing):
        yield NotChecked("the module that the organiser imports", "name it with --function MODULE:FUNCTION")


def judge_metadata(listing: Listing, settings: Settings) -> Iterator[Finding]:
    file = next((name for name in METADATA_FILES if name in listing.notices), None)
    try:
        command = command_in(listing.notices)
    except ValueError as error:
        if b"command" in listing.notices[str(file)]:
            message = f"The worker cannot read it, and so runs no command: {error}"
            yield Finding("archive-invalid", file, message, "Correct it.", "warning")
        return
    scripts = [name for name in paths_in(command) if name.endswith((".py", ".sh"))][:1]
    if command and "/" in command[0] and not listing.sizes.keys().isdisjoint(paths_in(command[:1])):
        message = f"Its command starts {command[0]}, and no file is executable once the worker has unpacked the zip."
        fix = "Start it through its interpreter, such as sh or python3."
    elif scripts and scripts[0] not in listing.sizes:
        message, fix = (
            f"Its command starts {scripts[0]}, which is not in the zip.",
            "Correct the command, or add that file.",
        )
    else:
        return
    has_ingestion = settings.archive.function or settings.evaluation.command  # That then does the work.
    yield Finding("archive-invalid", file, message, fix, "warning" if has_ingestion else "error")


def judge_syntax(listing: Listing, settings: Settings) -> Iterator[Finding]:
    major, minor = map(int, DEFAULT_PYTHON.split("."))
    for name, source in () if settings.image.base else listing.sources.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                ast.parse(source, feature_version=(major, minor))
        except (SyntaxError, ValueError, RecursionError) as error:
            if nodes_of(source):
                message = f"Codabench's default image has Python {DEFAULT_PYTHON}, which cannot read this: {error}"
                fix = "Write it in the older way, unless the contest has a newer Python."
                yield Finding("version-drift", name, message, fix, "warning", getattr(error, "lineno", None))
                return


def remedy_for(exception: str, listing: Listing) -> str | None:
    module = re.search(r"No module named '(\w+)", exception)
    if module and any(name == f"{module[1]}.py" or name.startswith(f"{module[1]}/") for name in listing.sizes):
        return "The worker sets no PYTHONPATH. The program needs: sys.path.append('/app/ingested_program')"
    if "Permission denied" in exception:
        return (
            "No file is executable once the worker has unpacked the zip. Start it through sh, or call os.chmod first."
        )
    return None
