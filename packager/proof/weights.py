"""The weights that an entry must play with. We read them from its files, and never take the agent's word for them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packager.checkpoint import alter
from packager.checkpoint.folder import CHUNK, DiskFolder, Folder, copy_files
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, packed_files
from packager.checkpoint.model import Alteration, Contents, Format, Iteration, Score
from packager.checkpoint.shrunk import Restored
from packager.checkpoint.verify import verify
from packager.results.errors import Unavailable
from packager.rules.submission import Submission
from packager.system.paths import join, write_atomically
from packager.trainers import shrunk


@dataclass(frozen=True)
class Weights:
    place: str
    """Their folder, in the commit or the archive."""
    folder: Folder
    format: Format
    iteration: Iteration
    manifest: Manifest | None
    """None for weights that rlsubmit did not pack."""
    contents: Contents
    scores: Mapping[int, Score] = field(default_factory=dict)

    def as_played(self) -> Weights:
        """Shrunk weights are judged, and altered, as their entry restores them."""
        if self.manifest and self.format is shrunk.FORMAT and self.contents.tensors:
            folder, kind, iteration, manifest = shrunk.restored(self.folder, self.manifest)
            scores = self.scores if kind.scores_are_returns else {}
            return Weights(self.place, folder, kind, iteration, manifest, self.contents, scores)
        return self

    @property
    def is_shrunk(self) -> bool:
        return isinstance(self.folder, Restored) or bool(self.manifest and "precision" in self.manifest.exported_from)

    @property
    def name(self) -> str:
        return join(self.place, self.iteration.prefix)

    @property
    def trained(self) -> Score | None:
        return self.scores.get(self.iteration.number)

    @property
    def statistics(self) -> list[str]:
        """A normaliser's files, by their path in the entry."""
        own = self.iteration.files[1:] if self.format.finds_statistics else ()
        return [join(self.place, name) for name in (*own, *(self.manifest.statistics if self.manifest else ()))]

    @property
    def files(self) -> list[str]:
        return [name for name in (join(self.place, one) for one in self.iteration.files) if name not in self.statistics]

    @property
    def readable(self) -> list[str]:
        """The files in which the probe looks for arrays. A trainer's own zip holds much else."""
        return [*([] if self.format.finds_statistics else self.files), *self.statistics]

    @property
    def can_be_shuffled(self) -> bool:
        return bool(self.format.write_altered and self.contents.policy) and not self.contents.is_opaque

    def is_met_by(self, digests: frozenset[str]) -> bool:
        """Whether live tensors with these digests are this checkpoint's policy."""
        known = {tensor.sha256 for tensor in self.contents.tensors if tensor.role == "policy"}
        return known <= digests and not digests.isdisjoint(tensor.sha256 for tensor in self.contents.policy)

    def is_among(self, file_digests: set[str]) -> bool:
        return self.manifest is not None and {file.sha256 for file in self.manifest.files.values()} <= file_digests

    def altered(self, alteration: Alteration, out: Path) -> dict[str, Path]:
        """Writes them into the new folder `out`. Returns the files by their path in the entry."""
        if self.can_be_shuffled or self.contents.is_opaque:
            alter.write_altered(self.folder, self.format, self.iteration, self.manifest, alteration, out)
            return {join(self.place, name): out / name for name in DiskFolder(out).sizes}
        out.touch()  # Of a format that cannot be written, all that can be done is to empty the file.
        return {self.name: out}

    def without(self, paths: Collection[str], out: Path) -> dict[str, Path]:
        """Writes files of zeros in place of these into the new folder `out`, with a manifest that accepts them."""
        assert self.manifest
        out.mkdir()
        blank = [name for name in self.manifest.files if join(self.place, name) in paths]
        if isinstance(self.folder, Restored):  # The entry has none of these.
            copy_files(self.folder, self.manifest.files, out)
        for name in blank:
            write_atomically(out / name, bytes(min(self.manifest.files[name].size, CHUNK)))
        files = {**self.manifest.files, **packed_files(DiskFolder(out))}
        (out / MANIFEST_FILE).write_bytes(replace(self.manifest, files=files).serialize())
        return {join(self.place, name): out / name for name in DiskFolder(out).sizes}


def committed_weights(submission: Submission) -> list[Weights]:
    weights = []
    for found in submission.needed:
        iteration = found.chosen
        try:
            readable = not iteration.missing or iteration.rescuable
            contents = verify(found.folder, found.format, iteration) if readable else Contents(())
        except Unavailable:
            contents = Contents(())
        scores = found.manifest.scores if found.manifest else found.format.scores(found.folder, found.iterations)
        returns = scores if found.format.scores_are_returns else {}
        weights.append(
            Weights(found.folder.path, found.folder, found.format, iteration, found.manifest, contents, returns)
        )
    return [one.as_played() for one in weights]
