"""A gateway for typing into terminals: once and whole, or not at all, and always on record.

The names in `__all__` are the Python API, which docs/python.md describes. The modules are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "1.1.0"

__all__ = [
    "BadInput",
    "Client",
    "Delivery",
    "Dialog",
    "Ended",
    "Error",
    "Event",
    "Failed",
    "Kind",
    "Listing",
    "Log",
    "Outcome",
    "Receipt",
    "Refused",
    "Result",
    "SessionRow",
    "Status",
    "TimedOut",
    "TurnFailed",
    "Unconfirmed",
]

if TYPE_CHECKING:
    from surrogate.api.client import Client
    from surrogate.model.errors import (
        BadInput,
        Ended,
        Error,
        Failed,
        Refused,
        TimedOut,
        TurnFailed,
        Unconfirmed,
    )
    from surrogate.model.results import Result
    from surrogate.model.results.fleet import Event, Listing, SessionRow
    from surrogate.model.results.session import Dialog, Log, Outcome, Receipt
    from surrogate.model.states import Delivery, Kind, Status
else:
    _MODULES = (
        *("api.client", "model.errors", "model.states"),
        *("model.results.base", "model.results.fleet", "model.results.session"),
        "model.results.journal",
    )

    def __getattr__(name: str) -> object:
        """Every command imports this package, so a name is imported only when it is asked for."""
        if name not in __all__:
            raise AttributeError(f"module 'surrogate' has no attribute {name!r}")
        modules = (import_module(f"surrogate.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
