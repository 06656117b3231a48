"""Dopamine, from 1.0 to 4.1, with TensorFlow or JAX."""

import re

from packager.text.templating import LOADER_PARTS
from packager.trainers.dopamine import entry, jax_format, tf_format
from packager.trainers.model import Exporter, FilePattern, ReplayOverride, Trainer

_TF_CONVERTER = ("tf2onnx", "packaging")  # The first imports the second without asking for it.
_ORBAX_STEP = r"\d+(?:\.orbax-checkpoint-tmp[^/]*)?"
_ORBAX_MARKS = r"_METADATA|commit_success\.txt"

_OVERRIDE = re.compile(
    rb"""^(?![ \t]*\#)[^\n\#]*?(?:
        rlsubmit_eval\.(?:install|restore|load_policy)\( | from[ ]rlsubmit_eval[ ]import | import[ ]rlsubmit_eval[ ]as
      | (?:replay|memory|Buffer)\w*\.load[ ]*=(?!=)
      | allow_partial_reload[ ]*=[ ]*True
      | (?<!self\._)saver\.restore\(
      | \.(?:online|network)_params[ ]*=[ ]*(?!bundle_dictionary)[\w.]+(?:\(.*\))?\[["']
    )""",
    re.VERBOSE | re.MULTILINE,
)

TRAINER = Trainer(
    name="dopamine",
    title="Dopamine",
    formats=(tf_format.FORMAT, jax_format.FORMAT),
    marks=("ckpt", "sentinel_"),
    loader=LOADER_PARTS / "dopamine_policy.py",
    training_side="dopamine",
    exporter=Exporter("export.dopamine", {tf_format.FORMAT.name: _TF_CONVERTER}),
    library="dopamine-rl",
    pins=tuple(entry.GENERATIONS.values()),
    replay=(
        FilePattern(r"[^/]*_ckpt\.\d+\.gz", (".gz",)),
        # A user's own `2019/replay/viewer.py` has the shape of an orbax folder, but not its files.
        FilePattern(rf"{_ORBAX_STEP}/replay[^/]*/.*(?:checkpoint\.msgpack|{_ORBAX_MARKS})", ("/replay",)),
        FilePattern(rf"{_ORBAX_STEP}/(?:_CHECKPOINT_METADATA|commit_success\.txt)", ("_METADATA", "commit_success")),
    ),
    leftovers=(
        FilePattern(r"logs/log_\d+|metrics/console/console\.log", ("log",)),
        FilePattern(r"metrics/pickle/pickle_\d+\.pkl", (".pkl",)),
        FilePattern(r"tf_ckpt-\d+\.meta", (".meta",)),
    ),
    log_folders=("logs", "metrics"),
    example_files=("ckpt.0", "tf_ckpt-0.index", "tf_ckpt-0.data-00000-of-00001"),
    replay_override=ReplayOverride(
        _OVERRIDE, (b"rlsubmit_eval", b".load", b"allow_partial_reload", b"saver.restore", b"_params")
    ),
    infer_pins=entry.infer_generation,
    extra_pins=entry.extra_pins,
    recorded_libraries=("tensorflow", "tf-keras", "jax", "jaxlib", "flax", "optax", "gin-config"),
    script=entry.script,
    script_needs=entry.script_needs,
    init_flags=("--gin", "FILE"),
    variables=entry.variables,
)
