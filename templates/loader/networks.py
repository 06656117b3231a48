"""What a network is given."""

from typing import Any, List


def _network_inputs(values: Any) -> List[Any]:
    """Networks compute in 32 bits, and NumPy makes 64 unless it is told."""
    import numpy

    arrays = [numpy.array(value) for value in values]
    return [array.astype("f4") if array.dtype == "f8" else array for array in arrays]
