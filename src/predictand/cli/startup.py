"""Savings that only the owner of a process may make. A short command is mostly imports."""

import atexit
import gc
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# The imports of a command make fewer objects than this, and hardly any garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
# SciPy copies every attribute of NumPy, which imports these.
_UNUSED_IN_NUMPY = ("f2py", "testing")
# formulaic imports it, and so all of scipy.linalg, for the sake of sparse contrasts.
_UNUSED_IN_SCIPY = "scipy.sparse.linalg"
# OpenBLAS's idle threads spin for 2ⁿ cycles. The usual 2²⁸ hold a core through most of a command.
_BLAS_SPIN_EXPONENT = "20"
_owned = False


class _PutOff(ModuleType):
    """Stands for a module until something is taken from it."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return getattr(import_module(self.__name__), name)


def own_process() -> None:
    global _owned
    _owned = True
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPIN_EXPONENT)


def put_off_unused_imports() -> None:
    """Call it before an analysis is imported."""
    if _owned:
        import numpy as np

        for name in _UNUSED_IN_NUMPY:
            vars(np).setdefault(name, _PutOff(f"numpy.{name}"))
        sys.modules.setdefault(_UNUSED_IN_SCIPY, _PutOff(_UNUSED_IN_SCIPY))


def do_without(package: str) -> None:
    """xarray imports dask and distributed if they are installed, to see if they are in use."""
    if _owned and "xarray" not in sys.modules:
        sys.modules.setdefault(package, None)  # type: ignore[arg-type]
