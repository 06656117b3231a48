"""What a file's name alone tells."""

import re
from collections.abc import Sequence


def is_desktop_litter(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


def numbered(names: Sequence[str]) -> list[tuple[int, str]]:
    """Each name with the number that tells it from the others, as 500 in `ppo2_500_0.93.pt`. The lowest comes first.

    That is the first number in which the names differ, or else their last. A name without one gets zero.
    """
    numbers = [list(map(int, re.findall(r"[0-9]{1,18}", re.sub(r"\.[A-Za-z][\w.]*$", "", name)))) for name in names]
    place = next((at for at, column in enumerate(zip(*numbers, strict=False)) if len(set(column)) > 1), -1)
    return sorted((own[place] if own else 0, name) for own, name in zip(numbers, names, strict=True))
