"""Where a submission goes. A new target is a module in this folder and a line in the table; profiles name it."""

from __future__ import annotations

from collections.abc import Callable

from packager.repo.git import Repository
from packager.settings import Settings
from packager.targets.archive.target import Codabench, Kaggle
from packager.targets.git.tag import GitTag
from packager.targets.model import Destination, Target

TARGETS: dict[str, Callable[[Repository, Settings, Destination], Target]] = {
    "git-tag": GitTag,
    "kaggle": Kaggle,
    "codabench": Codabench,
}
