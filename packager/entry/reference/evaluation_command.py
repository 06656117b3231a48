"""The command of `--evaluate`: reading it, filling it in, and finding a script that could be one."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from packager.results.errors import UsageError
from packager.settings.values import words
from packager.text.decoding import TextError, read_text
from packager.text.quoting import quote
from packager.trainers.runs.choose import Choice

_EXAMPLE = '--evaluate "python eval.py --model {checkpoint}"'
_PLACEHOLDERS = ("{checkpoint}", "{run}", "{iteration}")
_OF_A_SHELL = ("&&", "||", "|", ";", ">", ">>", "<", "2>&1", "&")
_EVALUATING = re.compile(r"eval\w*|enjoy\w*|play\w*|test|test_(?:agent|model|policy)|\w+_eval\w*")
_PLAYS = re.compile(r"\.step\(|evaluate\w*\(")
_EVALUATION_FLAG = re.compile(r"""add_argument\(\s*["'](--(?:eval\w*|test|play))["'][^)]*store_true""")
_WEIGHTS_FLAG = re.compile(r"""["'](--[\w-]*(?:model|checkpoint|ckpt|weights|load)[\w-]*)["']""")


def command_words(text: str) -> tuple[str, ...]:
    try:
        found = words(text)
    except ValueError as error:
        raise UsageError(f"--evaluate: {error}.", f"Write it as in a shell: {_EXAMPLE}") from None
    if not found or found[0].startswith("-"):
        raise UsageError("--evaluate names no command.", f"Write it as in a shell: {_EXAMPLE}")
    if operator := next((word for word in found if word in _OF_A_SHELL), None):
        fix = "Give one command. It starts in the current folder. Or put several into a script, and give that."
        raise UsageError(f"--evaluate is not run by a shell, so it cannot have {operator}.", fix)
    unknown = [name for name in re.findall(r"(?<![$\w'\"])\{\w+\}", text) if name not in _PLACEHOLDERS]
    if unknown and "-c" not in found:
        raise UsageError(f"--evaluate does not know {unknown[0]}.", f"Use {', '.join(_PLACEHOLDERS)}.")
    return found


def filled_in(text: str, python: str, choice: Choice) -> list[str]:
    run, iteration = choice.run, choice.iteration
    folder = os.path.abspath(run.folder.path)
    is_one_file = not run.format.is_loose or all(name.startswith(iteration.prefix) for name in iteration.weights)
    values = (
        os.path.join(folder, iteration.prefix) if is_one_file else folder,
        folder if run.format.is_loose else os.path.abspath(run.base),
        str(iteration.number),
    )
    by_name = dict(zip(_PLACEHOLDERS, values, strict=True))
    filled = [re.sub(r"\{\w+\}", lambda match: by_name.get(match[0], match[0]), word) for word in command_words(text)]
    at = next((at for at, word in enumerate(filled) if not re.match(r"\w+=", word)), 0)
    if re.fullmatch(r"python[\d.]*", filled[at]):
        filled[at] = python
    elif filled[at].endswith(".py"):
        filled.insert(at, python)
    return ["env", *filled] if at else filled


def suggested_command(folder: Path) -> str | None:
    """For the likeliest script in the folder that training was started in."""
    scripts = sorted({*folder.glob("*.py"), *folder.glob("scripts/*.py")})
    for path in sorted(scripts, key=lambda path: (not _EVALUATING.fullmatch(path.stem), "eval" not in path.stem)):
        with contextlib.suppress(TextError, OSError):
            source = read_text(path)
            flag, weights = _EVALUATION_FLAG.search(source), _WEIGHTS_FLAG.search(source)
            is_one = _EVALUATING.fullmatch(path.stem) and "def test_" not in source
            if (is_one or flag) and _PLAYS.search(source) and "rlsubmit_eval" not in source:
                flags = [*([flag[1]] if flag else []), *([weights[1], "{checkpoint}"] if weights else [])]
                return " ".join(["python", quote(path.relative_to(folder)), *flags])
    return None
