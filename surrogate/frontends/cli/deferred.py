"""Putting off imports that another library makes at once, but that a command seldom needs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class _Deferred(ModuleType):
    """It stands in for a module, and imports that when one of its names is first used."""

    def __getattr__(self, name: str) -> object:
        self._withdraw()
        return getattr(import_module(self.__name__), name)

    def _withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


@contextmanager
def deferring(*names: str) -> Iterator[None]:
    """Inside, importing one of these modules gives a stand-in. Later imports get the real one.

    `importlib.util.LazyLoader` would not do, since an `import` statement makes its module load.
    """
    stand_ins = [_Deferred(name) for name in names if name not in sys.modules]
    sys.modules.update({module.__name__: module for module in stand_ins})
    try:
        yield
    finally:
        for module in stand_ins:
            module._withdraw()
