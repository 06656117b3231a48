"""Does the entry's configuration agree with the copy that the run saved?

Most values that differ, such as a learning rate, do not matter in evaluation. So the entry is played again with the
saved ones, and only a change in its play counts.
"""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path

from packager.checkpoint.manifest import MANIFEST_FILE
from packager.proof.configuration_files import ENDINGS, Restored, with_saved_bindings, with_saved_values
from packager.proof.control import Control
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked
from packager.settings import SETTINGS_FILE
from packager.system.paths import LOADER_FILE, VENDOR, is_below
from packager.text.decoding import TextError, read_text
from packager.text.phrases import listing
from packager.trainers import CONFIGURATION

_OURS = (SETTINGS_FILE, LOADER_FILE, MANIFEST_FILE, "aicrowd.json")
_MOST_FILES = 200


def judge_configuration(trial: Trial) -> Verdicts:
    if trial.has_failed or not trial.training.saved_configuration:
        return
    restored = _restored_files(trial)
    if not restored:
        return
    with tempfile.TemporaryDirectory(dir=trial.tree.parent) as scratch:
        files = {name: Path(scratch, str(number)) for number, name in enumerate(restored)}
        for name, path in files.items():
            path.write_text(restored[name].text, encoding="utf-8")
        control, as_saved = Control.of(trial.player), trial.player.with_files("as the run was configured", files)
    saved = listing(Path(name).name for name in trial.training.saved_configuration)
    changes = listing((change for one in restored.values() for change in one.changes), 8)
    if not as_saved.actions:
        yield NotChecked(f"the configuration in the run's {saved}", f"the entry does not play with it: {changes}")
    elif not control.plays_alike(as_saved):
        message = f"The entry plays otherwise with the values in the run's {saved}: {changes}."
        fix = "Give the entry the values that it was trained with. If you changed them on purpose, "
        fix += 'put configuration-differs = "off" under [rules] in rlsubmit.toml.'
        yield Finding("configuration-differs", next(iter(restored)), message, fix)


def _restored_files(trial: Trial) -> dict[str, Restored]:
    texts = _configuration_texts(trial)
    restored: dict[str, Restored] = {}
    ordered = [name for name in trial.settings.values()[CONFIGURATION.setting] if name in texts]
    included = [name for name in texts if name.endswith(CONFIGURATION.ending) and name not in ordered]
    for saved_name, saved in trial.training.saved_configuration.items():
        if saved_name.endswith(CONFIGURATION.ending) and ordered:
            found = {ordered[-1]: with_saved_bindings({name: texts[name] for name in (*included, *ordered)}, saved)}
        else:
            found = {name: with_saved_values(name, text, saved_name, saved) for name, text in texts.items()}
        restored |= {name: one for name, one in found.items() if one}
    return restored


def _configuration_texts(trial: Trial) -> dict[str, str]:
    apart = [VENDOR, *(one.place for one in trial.weights if one.place)]
    names = [name for name in trial.snapshot.entries if name.endswith(ENDINGS) and not name.endswith(_OURS)]
    names = [name for name in names if not any(is_below(name, folder) for folder in apart)]
    texts = {}
    for name in sorted(names, key=lambda name: (name.endswith(".py"), name.count("/")))[:_MOST_FILES]:
        with contextlib.suppress(TextError, OSError):
            texts[name] = read_text(trial.tree / name)
    return texts
