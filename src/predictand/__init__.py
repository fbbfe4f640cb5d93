"""Regression and correlation that tell you whether to believe them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from predictand.errors import InputError

if TYPE_CHECKING:
    from predictand.analyses.correlate import Correlation, correlate
    from predictand.analyses.regress import Regression, regress
    from predictand.analyses.trend import Trend, trend
    from predictand.files.read import read

__version__ = "0.1.0"
__all__ = [
    "Correlation",
    "InputError",
    "Regression",
    "Trend",
    "correlate",
    "read",
    "regress",
    "trend",
]

# Each name is imported on first use, so that start-up pays only for what is called.
_HOMES = {
    "Correlation": "analyses.correlate",
    "correlate": "analyses.correlate",
    "Regression": "analyses.regress",
    "regress": "analyses.regress",
    "Trend": "analyses.trend",
    "trend": "analyses.trend",
    "read": "files.read",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'predictand' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"predictand.{_HOMES[name]}"), name)
        return globals()[name]
