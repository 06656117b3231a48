"""Makes users' text safe to show, and commands safe to paste."""

from __future__ import annotations

import os
import re
import shlex

from packager.text.portable import IS_WINDOWS, encode_name


def printable(text: str, *, keep: str = "") -> str:
    """Escape whatever could steer a terminal or reorder a line, except the characters in `keep`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def quote(word: str | os.PathLike[str], *, windows: bool = IS_WINDOWS) -> str:
    """One word that is safe both to print and to paste into the system's shell."""
    word = os.fspath(word)
    if windows:
        if re.fullmatch(r"[\w.:/\\+=-]+", word, re.ASCII):
            return word
        # Backslashes are doubled only before a quote.
        return '"' + re.sub(r'(\\*)("|\Z)', lambda match: match[1] * 2 + match[2] * 2, printable(word)) + '"'
    if word.isprintable():
        return shlex.quote(word)
    escaped = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in encode_name(word))
    return "$'" + "".join(escaped) + "'"


def c_quoted(name: str) -> str:
    """In double quotes with octal escapes, as git's patterns and TensorFlow's state file take a name."""
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in encode_name(name))
    return '"' + "".join(escaped) + '"'


def command(*words: str | os.PathLike[str]) -> str:
    return " ".join(map(quote, words))


def move_command(source: str, target: str, *, windows: bool = IS_WINDOWS) -> str:
    return " ".join(["move" if windows else "mv", quote(source, windows=windows), quote(target, windows=windows)])
