"""Counts in sentences."""

import re


def counted(count: int, one: str, many: str = "") -> str:
    """The count with its noun. Give `many` where the plural is not regular.

    >>> counted(1, "query"), counted(2000, "query"), counted(2, "day"), counted(2, "search", "searches")
    ('1 query', '2,000 queries', '2 days', '2 searches')
    """
    return f"{count:,} {one if count == 1 else many or re.sub('(?<![aeou])y$', 'ie', one) + 's'}"
