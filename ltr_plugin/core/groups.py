"""The groups that a first pass collapses its hits into, such as a product's variants, and the grades that they share.

A document has its own grade if it was judged. If not, it has the grade that the judgments give to its group's id, or
else the lowest of its judged siblings'. Judging starts at the top, so the unjudged are seldom the better variants.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.first_pass import FirstPass

GROUP, GROUP_RELEVANCE = "collapse_group", "group_relevance"
"""The examples' columns for a row's group, and for the grade that the judgments give to that group's id."""
NO_GROUP = ""
"""The engine collapses all documents without the field into one hit. They share no grade."""


class Member(NamedTuple):
    doc_id: str
    group: str


class Groups(ABC):
    """Which documents belong together, by their value of `field`."""

    field: str

    @abstractmethod
    def of(self, doc_ids: Sequence[str]) -> dict[str, str]:
        """The group of each of these documents that exists."""

    @abstractmethod
    def members(self, ids: Sequence[str]) -> dict[str, Member]:
        """One document of each of these groups that exists."""

    def named_in(self, judged_ids: Sequence[str]) -> dict[str, Member]:
        """The distinct ids that name a group. One that is also a document's is read as most of the others are."""
        documents = self.of(judged_ids)
        groups = self.members(judged_ids) if len(documents) < len(judged_ids) else {}
        if len(groups) > len(documents):
            return groups
        return {name: member for name, member in groups.items() if name not in documents}


def collapse_field(first_pass: FirstPass) -> str | None:
    if not isinstance(collapse := first_pass.collapse, dict):
        return None
    if mustache.TAG.search(field := str(collapse["field"])):
        raise InputError(
            f"The first pass collapses on '{field}', but a model is trained for one field. Write that field's name in "
            "place of the parameter."
        )
    return field


def group_grades(group: np.ndarray, own: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each group, the grade of its unjudged documents, and the grade with which it enters the ideal list.

    Row by row, `group` is a number from 0 for the query's group, `own` the document's grade, and `given` the grade
    of the group's id. NaN is no grade.

    >>> group_grades(np.array([0, 0, 1, 1]), np.array([3, 1, 0, np.nan]), np.array([np.nan, np.nan, 2, 2]))
    (array([1., 2.]), array([3., 2.]))
    """
    lowest, highest, named = np.full((3, group.max(initial=-1) + 1), np.nan)
    np.fmin.at(lowest, group, own)
    np.fmax.at(highest, group, own)
    np.fmax.at(named, group, given)
    return np.where(np.isnan(named), lowest, named), np.fmax(highest, named)
