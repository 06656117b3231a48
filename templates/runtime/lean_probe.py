"""A lean entry's rehearsal in the full image: no framework can be imported, and each library that is gets reported.

No entry carries this part.
"""

import sys
from typing import Any

from .distributions import _distributions
from .evidence import _JOB, _emit


class _Doorkeeper:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in _JOB["frameworks"]:
            raise ModuleNotFoundError(f"a lean entry has no {name}", name=name)
        if "." not in name:
            _emit("imported", name=name)


for _name in [name for name in sys.modules if "." not in name]:
    _emit("imported", name=_name, early=True)
sys.meta_path.insert(0, _Doorkeeper())
_emit("distributions", found=_distributions())
