from tests.pytorch.conftest import _cpu_torch  # noqa: F401
