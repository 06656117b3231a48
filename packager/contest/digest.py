"""The digest that tells one contest from another. Stored scores are found by it, so it must stay as it is."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

from packager.settings import Settings

# What changes no score. Everything else in the settings tells one contest from another.
_HOW_IT_IS_RUN = {
    *("image.wheels", "image.build_network", "image.build_memory"),
    *("contest.hosts", "submission.tag_prefix", "submission.remote"),
}


# The digest names a key by its last word, except for these.
_NAMES_IN_THE_DIGEST = {
    **{f"limits.{name}": f"max_{name}" for name in ("raw_file", "lfs_file", "submission", "raw_binary")},
    **{f"limits.{name}": f"max_{name}" for name in ("repository", "image", "archive")},
    **{f"contest.{name}": f"contest_{name}" for name in ("environment", "requirements", "seeds")},
    **{f"environment.{name}": f"environment_{name}" for name in ("command", "image", "variables")},
    "checkpoint.paths": "checkpoints",
    "policy.paths": "import_paths",
    "policy.folder": "training_folder",
    "archive.function": "imported_function",
    "archive.vendor": "vendored",
    "archive.packages": "present_packages",
    "archive.seats": "archive_seats",
    "archive.max_steps": "archive_max_steps",
    "archive.exclude": "excluded",
    "image.base": "base_image",
    "contest.include": "contest_files",
    "contest.memory": "referee_memory",
    "contest.image": "referee_image",
    "contest.challenge_id": "required_challenge",
    "environment.agent_port": "environment_port",
    "training.versions": "training_versions",
    "host.packages": "platform_packages",
}


def contest_digest(settings: Settings, files: Mapping[str, bytes]) -> str:
    # Only what differs from the defaults counts, so that a setting that a later release adds changes nothing.
    defaults = Settings().values()
    said = [
        (name_in_the_digest(key), value)
        for key, value in settings.values().items()
        if value != defaults[key] and key not in _HOW_IT_IS_RUN
    ]
    digests = [(name, hashlib.sha256(content).hexdigest()) for name, content in files.items()]
    return hashlib.sha256(ascii((sorted(said), sorted(digests))).encode()).hexdigest()[:16]


def name_in_the_digest(key: str) -> str:
    return _NAMES_IN_THE_DIGEST.get(key, key.rpartition(".")[2])
