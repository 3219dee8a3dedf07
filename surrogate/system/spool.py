"""Sorts items that may be too large to hold in memory together."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

IN_MEMORY = 2**20  # Past so many bytes, the items wait in a file that has no name.


def in_order(keyed: Iterable[tuple[tuple[float | str, ...], T]]) -> Iterator[T]:
    """The items by their keys, which alone stay in memory. Equal keys keep their order."""
    with tempfile.SpooledTemporaryFile(IN_MEMORY) as file:
        places = []
        for key, item in keyed:
            places.append((key, file.tell()))
            pickle.dump(item, file)
        for _, place in sorted(places):
            file.seek(place)
            yield pickle.load(file)
