"""Does the image have the library versions that training had?"""

from __future__ import annotations

from collections.abc import Iterator

from packager.proof.trial import Trial
from packager.results.findings import Finding
from packager.text.package_names import library_name


def judge_versions(trial: Trial) -> Iterator[Finding]:
    recording = trial.recording
    live = {library_name(name): version for name, version in (recording.versions or {}).items()}
    trained = {library_name(name): version for name, version in recording.settings.training.versions.items()}
    for contents in (one.contents for one in trial.weights):
        trained = {**contents.versions, **trained}
        # Without a record of the versions, the pickle itself still shows what cannot read it.
        if contents.numpy_major == 2 and live.get("numpy", "").startswith("1."):
            trained.setdefault("numpy", "2")
        if (contents.pickle_protocol or 0) > 4 and live.get("python", "").startswith(("3.6", "3.7")):
            trained.setdefault("python", "3.8 or newer")

    def significant(name: str, version: str) -> list[str]:
        return version.partition("+")[0].split(".")[: 2 if name == "python" else None]

    drifted = [
        f"{name} {version} in training and {live[name]} here"
        for name, version in trained.items()
        if name in live and significant(name, version) != significant(name, live[name])
    ]
    if any(one.contents.has_pickled_code for one in trial.weights) and any(
        line.startswith("python ") for line in drifted
    ):
        message = f"The checkpoint holds pickled code, which only training's Python can run: {'; '.join(drifted)}."
        yield Finding("version-drift", None, message, "Delete the Dockerfile, and run init again with --python.")
    elif drifted:
        yield Finding(
            "version-drift", None, f"The versions differ: {'; '.join(drifted)}.", trial.version_remedy, "warning"
        )
