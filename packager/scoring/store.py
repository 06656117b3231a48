"""The results in `--out`, by contest and commit, and each entry's log."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

import msgspec

from packager.results.errors import UsageError
from packager.scoring.contest import Contest
from packager.scoring.result import RESULT_VERSION, Played, Result
from packager.system.paths import read_if_present, write_atomically
from packager.text.quoting import printable

_RESULTS = "results"


class Store:
    def __init__(self, out: Path, contest: Contest) -> None:
        if out.exists() and not (out / _RESULTS).is_dir() and (not out.is_dir() or any(out.iterdir())):
            raise UsageError(f"{out} holds other files.", "Give a new folder for --out, or that of an earlier score.")
        self.out, self.folder, settings = out, out / _RESULTS / contest.digest, contest.settings
        wheels = sorted(path.name for path in settings.wheels.glob("*.whl")) if settings.wheels else []
        self.built_with = " ".join([settings.build_network or "", *wheels]).strip()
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
        text = f"{played.log}\n{played.result.status}. {played.result.message}".strip()
        write_atomically(self.out / name, printable(f"{text}\n", keep="\n\t").encode())
        return name
