"""Team-draft interleaving, in which only the picks that the two sides disagree on count.

In each round both sides name their best hit that is not yet in the list. If it is the same hit, it goes in once, and
tells nothing. If not, both go in, in the order of a coin's toss, and are contested. So each side's contested hits
have the same ranks on average, and clicks that ignore relevance favour neither. The coin is seeded by the user
and the query, so a reload shows the same list and pages repeat nothing.
"""

import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")


class Pick(NamedTuple, Generic[Item]):
    """`side` is 0 for the control and 1 for the treatment. The coin gives a side to a hit that both named."""

    item: Item
    side: int
    contested: bool


def team_draft(
    control: Iterable[Item],
    treatment: Iterable[Item],
    seed: str,
    key: Callable[[Item], Hashable] = lambda item: item,
    choose: Callable[[Iterator[Item], Sequence[Item]], Item] = lambda left, _: next(left),
) -> Iterator[Pick[Item]]:
    """Every item of either list, once for each `key`. The first n picks depend only on the first n of each list.

    A side names the one that `choose` takes from its items that are left, given the items picked so far.

    >>> [(pick.item, pick.contested) for pick in team_draft("abc", "acd", "seed")]
    [('a', False), ('b', True), ('c', True), ('d', False)]
    """
    coin, picked = random.Random(seed.encode(errors="replace")), list[Item]()
    left: tuple[dict[Hashable, Item], ...] = ({}, {})
    for own, items in zip(left, (control, treatment), strict=True):
        for item in items:
            own.setdefault(key(item), item)

    def best(side: int) -> Item:
        return choose(iter(left[side].values()), picked)

    while any(left):
        order = [side for side in ((0, 1) if coin.random() < 0.5 else (1, 0)) if left[side]]
        contested = len({key(best(side)) for side in order}) == 2
        for side in order if contested else order[:1]:
            picked.append(item := best(side))
            for own in left:
                own.pop(key(item), None)
            yield Pick(item, side, contested)
