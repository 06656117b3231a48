"""The results in `--out`, by contest and commit, and each entry's log."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from packager.contest.contest import Contest
from packager.contest.leaderboard import leaderboard_files
from packager.contest.result import RESULT_VERSION, Played, Result
from packager.results.errors import UsageError
from packager.results.figures import LeaderboardRow
from packager.system.guard import Guard
from packager.system.paths import read_if_present, write_atomically
from packager.text.quoting import printable

_RESULTS = "results"
_FIRST_METHOD = (
    "95% bootstrap intervals. An entry shares a rank unless it is clearly\nbelow the best entry of that rank."
)


class Store:
    def __init__(self, out: Path, contest: Contest, *, force: bool = False) -> None:
        is_new = not out.exists() or (out.is_dir() and (force or not any(out.iterdir())))
        if not is_new and not (out / _RESULTS).is_dir():
            raise UsageError(f"{out} holds other files.", "Give a new folder for --out, or that of an earlier score.")
        # The ledger lies with the results, so that the folder can move to another machine.
        self.guard = Guard(force, out / _RESULTS / "written")
        self.out, self.folder, settings = out, out / _RESULTS / contest.digest, contest.settings
        wheels = sorted(path.name for path in settings.image.wheels.glob("*.whl")) if settings.image.wheels else []
        limits = [*settings.contest.hosts, str(settings.image.build_memory or "")]
        self.built_with = " ".join(filter(None, [settings.image.build_network, *wheels, *limits]))
        self.folder.mkdir(parents=True, exist_ok=True)
        (out / "logs").mkdir(exist_ok=True)

    def find(self, identity: str) -> Played | None:
        try:
            result = msgspec.json.decode((self.folder / f"{identity}.json").read_bytes(), type=Result)
        except (FileNotFoundError, msgspec.MsgspecError):
            return None
        if result.version > RESULT_VERSION:
            raise UsageError(f"A later rlsubmit wrote the results in {self.out}.", "Upgrade rlsubmit.")
        if result.status == "build-failed" and result.built_with != self.built_with:
            return None
        return Played(result, (read_if_present(self.folder / f"{identity}.log") or b"").decode(errors="replace"))

    def keep(self, identity: str, played: Played) -> None:
        write_atomically(self.folder / f"{identity}.log", played.log.encode())
        result = msgspec.structs.replace(played.result, built_with=self.built_with)
        write_atomically(self.folder / f"{identity}.json", msgspec.json.encode(result))

    def write_log(self, entry: str, played: Played) -> str:
        """Returns its path in the folder."""
        readable = "-".join(re.findall(r"[A-Za-z0-9]+", entry))[-60:].lstrip("-")
        name = f"logs/{readable}-{hashlib.sha256(ascii(entry).encode()).hexdigest()[:8]}.log"
        self.guard.claim(self.out / name, remedy="Move it away")
        self.guard.write(self.out / name, _log_text(played.log, played.result.status, played.result.message))
        return name

    def claim_leaderboard(self, title: str) -> None:
        if not self.guard.ledger.exists():
            for content in self._written_before_the_ledger(title):
                self.guard.remember(hashlib.sha256(content).hexdigest())
        for name in leaderboard_files([], title):
            self.guard.claim(self.out / name, remedy="Move it away")

    def write_leaderboard(self, board: list[LeaderboardRow], title: str) -> None:
        for name, content in leaderboard_files(board, title).items():
            self.guard.write(self.out / name, content)

    def _written_before_the_ledger(self, title: str) -> Iterator[bytes]:
        """Stored scores of the first release have none. What it wrote follows from its results and its rows."""
        try:
            rows = msgspec.json.decode((self.out / "leaderboard.json").read_bytes(), type=_Leaderboard).leaderboard
        except (OSError, msgspec.MsgspecError):
            rows = []
        yield from leaderboard_files(rows, title, _FIRST_METHOD).values()
        yield from (_log_text("", row.status, row.message) for row in rows)
        for path in self.folder.parent.glob("*/*.json"):
            with contextlib.suppress(OSError, msgspec.MsgspecError):
                result = msgspec.json.decode(path.read_bytes(), type=Result)
                log = path.with_suffix(".log").read_bytes().decode(errors="replace")
                yield _log_text(log, result.status, result.message)


class _Leaderboard(msgspec.Struct):
    leaderboard: list[LeaderboardRow]


def _log_text(log: str, status: str, message: str) -> bytes:
    return printable(f"{log}\n{status}. {message}".strip() + "\n", keep="\n\t").encode()
