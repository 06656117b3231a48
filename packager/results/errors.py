"""The failures that a user can mend. Each carries its remedy and its exit code."""

from __future__ import annotations

import errno
from pathlib import Path

from packager.results.findings import Finding


class RlsubmitError(Exception):
    exit_code = 70

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix


class SubmissionError(RlsubmitError):
    """The checkpoint or the submission is at fault."""

    exit_code = 1

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message, findings[0].fix)
        self.findings = findings


class BuildFailed(SubmissionError):
    def __init__(self, source: str | None, cause: str, fix: str, log_path: Path, log: str) -> None:
        super().__init__(Finding("build-failed", source, f"{cause}\nThe whole log: {log_path}", fix))
        self.cause = cause
        """Without the log's path, which is of no use on another machine."""
        self.log_path, self.log = log_path, log


class UsageError(RlsubmitError):
    """The command line or the settings are at fault."""

    exit_code = 2


class MachineError(RlsubmitError):
    """This machine is at fault."""

    exit_code = 3


def explain(error: Exception) -> RlsubmitError:
    """Turn any exception into one with a remedy. What has no known cause is a bug of ours."""
    if isinstance(error, RlsubmitError):
        return error
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some disk space" if full else "Check that the path exists and that you may use it"
        return MachineError(f"{error.strerror or error}{where}", f"{fix}, then run the command again.")
    return RlsubmitError(
        f"A bug in rlsubmit: {type(error).__name__}: {error}",
        "Run the command again with RLSUBMIT_DEBUG=1 and report the traceback.",
    )


class Unavailable(Exception):
    """A file's content is not here: it is an LFS pointer, or a partial clone left it out."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name
