"""Grouping, which unlike ``itertools.groupby`` needs no sorted input."""

import collections
from collections.abc import Callable, Hashable, Iterable


def grouped[T](
    items: Iterable[T], key: Callable[[T], Hashable]
) -> list[list[T]]:
    """Group the items that have the same key, in the order they came."""
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
