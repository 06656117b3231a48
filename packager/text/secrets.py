"""Keys, tokens and passwords: finding them in files, and hiding them in whatever rlsubmit prints or logs.

The forms are our own list. detect-secrets and Kingfisher each take many times as long as a whole `check`, and the first
lacks most of the forms that RL projects hold.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packager.text.sizes import MIB

HIDDEN = "***"


@dataclass(frozen=True)
class _Form:
    kind: str
    hint: str
    """Text in lower case that every match holds. Looking for it is much faster than the pattern."""
    pattern: str
    """Its one group is the secret itself."""


_ASSIGNED = r"""[\s"'\\\]:=,>]{1,12}"""
_WANDB_KEY = r"((?:local-)?[0-9a-f]{40})\b"
_KEY_HEADERS = r"""(?:[\s"'+,]|\\[rn]|[\w-]+: [^\n\\]*(?:\n|\\n)){1,60}"""
_RANDOM = r"((?=[\w+/=-]*?[A-Za-z0-9]{16})(?=[\w+/=-]*\d)(?=[\w+/=-]*[A-Za-z])[\w+/=-]{24,})(?![\w+/=.(-])"

# The first form that matches a place names it.
_FORMS = (
    _Form("a private key", "private key", rf"PRIVATE KEY(?: BLOCK)?-----{_KEY_HEADERS}([\w+/]{{20}}[\w+/=\s\\]*)"),
    _Form("an AWS access key", "akia", r"(AKIA[A-Z2-7]{16})\b"),
    _Form("an AWS secret key", "secret", rf"(?i:secret_?access_?key){_ASSIGNED}([A-Za-z0-9/+]{{40}})(?![\w/+])"),
    _Form("a GitHub token", "gh", r"(gh[opsur]_[A-Za-z0-9]{36})\b"),
    _Form("a GitHub token", "github_pat_", r"(github_pat_\w{80,})"),
    _Form("a GitLab token", "glpat-", r"(glpat-[\w-]{20,})"),
    _Form("a Hugging Face token", "hf_", r"(hf_[A-Za-z0-9]{34})\b"),
    _Form("a PyPI token", "pypi-age", r"(pypi-AgE[\w-]{50,})"),
    _Form("a Slack token", "xox", r"(xox[abp]-\d{8,}-[\w-]{20,})"),
    _Form("a Slack webhook", "hooks.slack", r"hooks\.slack\.com/services/T\w+/B\w+/(\w{24})"),
    _Form("a Discord webhook", "/api/webhooks/", r"/api/webhooks/\d{17,20}/([\w-]{60,})"),
    _Form("a Telegram bot's token", ":aa", r":(?<=\d{8}:)(AA[\w-]{33})(?![\w-])"),
    _Form("an Anthropic key", "sk-ant-", r"(sk-ant-[a-z]+\d\d-[\w-]{40,})"),
    _Form("an OpenRouter key", "sk-or-", r"(sk-or-v1-[0-9a-f]{64})"),
    _Form("an OpenAI key", "sk-", r"\b(sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b))"),
    _Form("a Google key", "aiza", r"(AIza[\w-]{35})(?![\w-])"),
    _Form("a Google client secret", "gocspx-", r"(GOCSPX-[\w-]{28})"),
    _Form("a Weights & Biases key", "wandb_v1_", r"(wandb_v1_\w{40,})"),
    _Form("a Weights & Biases key", "wandb", rf"(?i:wandb[\w.-]{{0,20}}(?:key|token)){_ASSIGNED}{_WANDB_KEY}"),
    _Form("a Weights & Biases key", "wandb", rf"wandb[. ]login\b[^)]{{0,200}}?[\s\"'=]{_WANDB_KEY}"),
    _Form("a Weights & Biases key", "wandb", rf"api\.wandb\.ai\s+login\s+\S+\s+password\s+{_WANDB_KEY}"),
    _Form("a Kaggle key", "kgat_", r"(KGAT_[0-9a-f]{32})"),
    _Form("a Kaggle key", "kaggle_key", rf"(?i:kaggle_key){_ASSIGNED}([0-9a-f]{{32}})\b"),
    _Form("a Kaggle key", "username", rf"username{_ASSIGNED}[\w.-]+{_ASSIGNED}key{_ASSIGNED}([0-9a-f]{{32}})\b"),
    _Form("a Kaggle key", "username", rf"key{_ASSIGNED}([0-9a-f]{{32}}){_ASSIGNED}username\b"),
    _Form("an AIcrowd key", "aicrowd_api_key", rf"AICROWD_API_KEY{_ASSIGNED}([0-9a-f]{{32}})\b"),
    _Form("an API key", "api", rf"(?i:api[_-]?(?:key|token|secret)){_ASSIGNED}{_RANDOM}"),
    _Form("a secret key", "secret", rf"(?i:secret[_-]?key|client[_-]?secret){_ASSIGNED}{_RANDOM}"),
    _Form("a password in a URL", "://", r"""://[\w.%+-]*:([^\s/@"'\\]{6,})@[\w.\[-]"""),
)
_PRIVATE_VALUE = re.compile(
    r"""(?i:pass(?:word|wd)?|secret|token|key|login|credentials?)["']?(?:[ \t]*[:=][ \t]*|(?<=password)[ \t]+)"""
    r"""["']?([^\s"',]{8,})"""
)
_PLACEHOLDER = re.compile(
    r""".*(?:EXAMPLE|example_?key|x{8}|X{8}|\*\*\*|\.\.\.|[<{]|\$\(|%\(|%s).* | \$\w+ | %\w+% | [A-Z]+(?:_[A-Z]+)+
      | (?i:your[_-].* | change_?me | postgres | x-oauth-basic
          | (?:my|your|user|db|the|api|access)?[_-]?(?:pass(?:word|wd)?|secret|token|key)[_-]?(?:here)?\d{0,3})""",
    re.VERBOSE | re.DOTALL,
)
_SECRET_NAME = re.compile(
    r"""\.env(?:\..*|rc)? | .*\.(?:env|pem|key|p12|pfx|ppk|kdbx) | id_(?:rsa|dsa|ecdsa|ed25519) | [._]netrc
      | \.(?:pypirc|npmrc|pgpass|htpasswd|boto|s3cfg) | kaggle\.json | client_secret.*\.json
      | (?:.*[._-])?(?:secrets?|credentials?|token|passwords?|(?:api|wandb)[_-]?keys?)(?:\.\w+)?""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE_NAME = re.compile(r"example|sample|template|\.dist$", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD)$")
_SHORTEST = 8

_private_values: set[str] = set()


@dataclass(frozen=True)
class Secret:
    kind: str
    line: int


def is_named_like_a_secret(path: str) -> bool:
    """Code, such as a token.py, is judged by what it holds."""
    name = path.rpartition("/")[2]
    return bool(_SECRET_NAME.fullmatch(name)) and not _TEMPLATE_NAME.search(name) and not name.endswith(".py")


def find_secrets(data: bytes, path: str) -> list[Secret]:
    """The first secret of each kind in a file. In a file that is named like a secret, any password counts."""
    text = _as_text(data)
    kinds: dict[int, str] = {}
    for kind, match in _matches(text):
        if kind not in kinds.values():
            kinds.setdefault(match.start(1), kind)
    if not kinds and is_named_like_a_secret(path):
        passwords = (match for match in _PRIVATE_VALUE.finditer(text) if not _PLACEHOLDER.fullmatch(match[1]))
        if password := next(passwords, None):
            kinds[password.start(1)] = "a password or a key"
    return [Secret(kind, text.count("\n", 0, start) + 1) for start, kind in kinds.items()]


def _as_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def _matches(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    lowered = text.lower()
    for form in _FORMS:
        if form.hint in lowered:
            matches = re.finditer(form.pattern, text, re.ASCII)
            yield from ((form.kind, match) for match in matches if not _PLACEHOLDER.fullmatch(match[1]))


def hide_from_now_on(data: bytes, path: str) -> None:
    """For a private file that the user's code has read, and so may print. Its passwords may have any form."""
    text = _as_text(data)
    _private_values.update(_PRIVATE_VALUE.findall(text))
    if is_named_like_a_secret(path) and len(text.split()) == 1:
        _private_values.add(text.strip())


def hide_secrets(text: str) -> str:
    values = {match[1].strip() for _, match in _matches(text)} | _private_values
    values |= {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    text = without_passwords(text)
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, HIDDEN)
    return text


def without_passwords(text: str) -> str:
    """Hide the credentials in URLs. A token may stand in the place of the user's name."""
    return re.sub(r"(?i)\b(https?://)[^/\s]*@", r"\1***@", re.sub(r"(?<=://)([^/\s:]*):[^/\s]*@", r"\1:***@", text))


_SEARCHED_BYTES = 5 * MIB
"""`secret-committed` searches the rest."""


def why_secret(path: Path) -> str | None:
    if is_named_like_a_secret(path.name) or is_named_like_a_secret(path.resolve().name):
        return "it is named like a secret"
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return next((f"it holds {one.kind}" for one in find_secrets(file.read(_SEARCHED_BYTES), path.name)), None)
