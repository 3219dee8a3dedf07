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
    "Outcomes",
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
    from surrogate.model.results.session import Dialog, Log, Outcome, Outcomes, Receipt
    from surrogate.model.states import Delivery, Kind, Status
else:
    # The lightest come first, since they are imported in turn until one has the name.
    _MODULES = (
        "model.results",
        "model.states",
        "model.errors",
        "model.results.session",
        "model.results.fleet",
        "api.client",
    )

    def __getattr__(name: str) -> object:
        """Import a public name when it is asked for, since every command imports this package."""
        if name not in __all__:
            raise AttributeError(f"module 'surrogate' has no attribute {name!r}")
        modules = (import_module(f"surrogate.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
