"""A lean entry's rehearsal in the full image: no framework can be imported, and each library that is gets reported."""

import sys
from typing import Any

from ..distributions import installed_packages
from ..evidence import JOB, emit
from ..exceptions import at_last, frames_to, own_places


class _Doorkeeper:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in JOB["frameworks"]:
            error = ModuleNotFoundError(f"a lean entry has no {name}", name=name)
            emit("import-refused", name=name, text=str(error), place=at_last(own_places(frames_to(sys._getframe()))))
            raise error
        if "." not in name:
            emit("imported", name=name)


for _name in [name for name in sys.modules if "." not in name]:
    emit("imported", name=_name, early=True)
sys.meta_path.insert(0, _Doorkeeper())
emit("distributions", found=installed_packages())
