"""Swapping neighbouring hits at random, so that clicks tell how much a rank matters.

A search's pattern is 0 if it is left as ranked, 1 if ranks 1 and 2, 3 and 4 and so on change places, and 2 if ranks
2 and 3, 4 and 5 and so on do. Only the top ten take part, and no hit moves by more than one place.
"""

from ltr_plugin.core.experiment import lot

DEPTH = 10
ORDERS = ((0, 1, 2, 3, 4, 5, 6, 7, 8, 9), (1, 0, 3, 2, 5, 4, 7, 6, 9, 8), (0, 2, 1, 4, 3, 6, 5, 8, 7, 9))
"""For each pattern and each rank from 0, the rank that the hit shown there would otherwise have had."""


def pattern_for(seed: str, share: float) -> int:
    drawn = lot(f"swap:{seed}")
    return 0 if drawn >= share else 1 if drawn < share / 2 else 2
