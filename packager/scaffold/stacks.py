"""Sets of package versions that are known to work together, and which of them a run came from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from packager.checkpoint.choose import Choice
from packager.checkpoint.names import is_replay
from packager.text.package_names import library_name
from packager.text.templating import TEMPLATES

# The file in templates/pins: its Python, and the library that it is about.
STACKS = {
    "dopamine-1.0.5": ("3.7", "dopamine-rl"),
    "dopamine-2.0.5": ("3.7", "dopamine-rl"),
    "dopamine-3.0.1": ("3.7", "dopamine-rl"),
    "dopamine-4.0.9": ("3.11", "dopamine-rl"),
    "dopamine-4.1.2": ("3.11", "dopamine-rl"),
    "tf-agents": ("3.11", "tf-agents"),
    "rl-coach": ("3.7", "rl-coach"),
    "tensorflow": ("3.11", "tensorflow"),
}
_BY_FORMAT = {"tf-agents": "tf-agents", "saved-model": "tf-agents", "rl-coach": "rl-coach", "tensorflow": "tensorflow"}


@dataclass(frozen=True)
class Stack:
    python: str
    library: str
    resolved: dict[str, str]
    no_deps: dict[str, str]
    """Packages whose declared requirements are wrong, or name a heavier build than the one pinned here."""
    recorded: dict[str, str] = field(default_factory=dict)
    """Versions read from the training interpreter."""

    def version(self, library: str) -> str | None:
        return next((v for name, v in (self.resolved | self.no_deps).items() if library_name(name) == library), None)


def _read_pins(name: str) -> list[dict[str, str]]:
    sections = (TEMPLATES / "pins" / f"{name}.txt").read_text().partition("# no-deps\n")[::2]
    return [dict(line.split("==") for line in section.split()) for section in sections]


def known_stack(name: str, *, continuous: bool = False) -> Stack:
    stack = Stack(*STACKS[name], *_read_pins(name))
    # The continuous runner imports dm_control without declaring it.
    return replace(stack, resolved=stack.resolved | _read_pins("dm-control")[0]) if continuous else stack


def infer_stack(choice: Choice, gin: str) -> tuple[str, str]:
    """The likeliest stack, and the evidence for it."""
    kind, contents = choice.run.format.name, choice.contents
    if kind in _BY_FORMAT:
        return _BY_FORMAT[kind], "the checkpoint's format"
    replay = [name for name in choice.run.folder.sizes if is_replay(name)]
    signs = (
        ("4.1.2", "orbax replay", any("/" in name for name in replay)),
        ("4.1.2", "the gin imports", "dopamine.tf." in gin or "dopamine.jax.replay_memory" in gin),
        ("4.1.2", "a NumPy 2 pickle", contents.numpy_major == 2),
        ("4.0.9", "a JAX agent without orbax replay", kind == "dopamine-jax"),
        ("1.0.5", "the gin imports", "dopamine.atari" in gin or "Runner.game_name" in gin),
        ("2.0.5", "the variables' names", any(tensor.name.endswith("/weights") for tensor in contents.tensors)),
        ("3.0.1", "Keras variables pickled by Python 3.7 or older", (contents.pickle_protocol or 4) < 4),
    )
    version, reason = next(((v, why) for v, why, holds in signs if holds), ("4.0.9", "Keras variables and NumPy 1"))
    return f"dopamine-{version}", reason
