"""Settings that only the owner of a process may make. A short command is mostly imports."""

import atexit
import gc
import os

# The imports of a command make fewer objects than this, and hardly any garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
# OpenBLAS's idle threads spin for 2ⁿ cycles. The usual 2²⁸ hold a core through most of a command.
_BLAS_SPIN_EXPONENT = "20"


def own_process() -> None:
    """Call it before NumPy is imported, since OpenBLAS reads its settings as it loads."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPIN_EXPONENT)
