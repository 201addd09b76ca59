"""Which column of a table has which role."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.frames import MODEL_GRADE, MODEL_NAME
from ltr_plugin.core.progress import log
from ltr_plugin.io.tables import Sheet, name_key
from ltr_plugin.judgments.pages import page_columns

# The names that each role goes by, likeliest first. Case, spaces and punctuation do not count.
_NAMES = {
    "query_id": "query_id qid topic_id query_number question_id",
    "query": """
        query query_text keywords search_query search_term user_query query_string search_terms search_text keyword
        question search term q
    """,
    "doc_id": """
        doc_id document_id docno corpus_id product_id product_uid item_id object_id passage_id pid sku asin doc
        document id
    """,
    "relevance": """
        final_rating final_grade relevance grade judgment judgement relevance_grade relevance_label relevance_score
        rel esci_label label relevant is_relevant rating gain score
    """,
    "weight": "weight",
    "date": "date judged_at rated_at timestamp",
    "labelled_by": "labelled_by labeled_by",
    MODEL_GRADE: MODEL_GRADE,
    MODEL_NAME: MODEL_NAME,
}
NAMES = {role: tuple(names.split()) for role, names in _NAMES.items()}
KNOWN = [name for names in NAMES.values() for name in names]

_ONE_RATER = re.compile(r".+(rating|grade|judge?ment)|(rating|grade|judge?ment|label|judge|rater|annotator)\d+")
_NOT_A_RATER = re.compile(r"rank|position|price|click|count|impression|view|weight|score|year|star|average|product|id$")
_TOP_RATER_GRADE = 10


@dataclass(frozen=True)
class Columns:
    """`roles` maps a role to its column; `grades` has one column, or one for each rater; `others` gives new names."""

    roles: Mapping[str, str]
    grades: list[str]
    others: Mapping[str, str]

    def query_column(self, sheet: Sheet) -> str:
        """The column that tells queries apart: their ids, unless that is blank and there are texts."""
        ids = self.roles.get("query_id")
        return ids if ids and sheet.table[ids].null_count < len(sheet) else self.roles.get("query") or ids or ""


def find_columns(sheet: Sheet, named: Mapping[str, str], parameters: Collection[str]) -> Columns:
    """`named` overrides the usual names; an empty name says that no column has the role."""
    _refuse_swapped(sheet, named)
    named = {_role_of(role): column for role, column in named.items()}
    raters = [] if sheet.find(named.get("relevance", "")) else named.get("relevance", "").split(",")
    roles = {role: sheet.require(name) for role, name in named.items() if name and (role != "relevance" or not raters)}
    grades = [sheet.require(rater) for rater in raters if rater]
    for role, names in NAMES.items():
        taken = {name_key(column) for column in (*roles.values(), *grades)}
        taken.update(name_key(name) for name in parameters if role != "query" and name not in NAMES)
        free = [name for name in names if name_key(name) not in taken]
        if role not in named and (column := sheet.find(*free)):
            roles[role] = column
    spellings = {name_key(name) for name in parameters}
    others_named = page_columns(map(name_key, set(sheet.columns) - set(roles.values())), spellings)
    if "query" not in roles and "query_id" not in roles and not others_named:
        sheet.require("query", hint=_hint("query"))
    if "doc_id" not in roles:
        sheet.require("doc_id", hint=_hint("doc_id"))
    if "relevance" in roles:
        grades = [roles.pop("relevance")]
        if "relevance" not in named:
            _check_choice(sheet, grades[0])
    grades = grades or _raters(sheet, roles) or [sheet.require("relevance", hint=_hint("relevance"))]
    wanted = {name_key(name): name for name in parameters}
    rest = [column for column in sheet.columns if column not in (*roles.values(), *grades)]
    others = {
        column: column if column in parameters else wanted.get(name_key(column), column)
        for column in rest
        if column not in NAMES and (rest.count(column) == 1 or name_key(column) in wanted and sheet.find(column))
    }
    return Columns(roles, grades, others)


def _refuse_swapped(sheet: Sheet, named: Mapping[str, str]) -> None:
    for left, right in named.items():
        if right in NAMES and not sheet.find(right) and sheet.find(left):
            raise InputError(f"--column takes the part first, then the file's column. Write --column {right}={left}.")


def _role_of(name: str) -> str:
    role = next((role for role, names in NAMES.items() if name_key(name) in map(name_key, names)), name)
    choose(NAMES, role, "part for --column")
    return role


def _hint(role: str) -> str:
    return f"Say which it is with --column {role}=NAME, or give the file a header row if it has none."


def _check_choice(sheet: Sheet, chosen: str) -> None:
    if name_key(chosen) == "score" and sheet.find("rank"):
        raise InputError(
            f"{sheet.source} has a rank and a score, so it looks like a run. If the scores are grades, add "
            "--column relevance=score."
        )
    alternatives = [column for name in NAMES["relevance"] if (column := sheet.find(name)) and column != chosen]
    if alternatives and not name_key(chosen).startswith("final") and chosen != "relevance":
        log.warning(
            f"The grades are read from '{chosen}', not '{alternatives[0]}'. --column relevance=NAME chooses another."
        )


def _raters(sheet: Sheet, roles: Mapping[str, str]) -> list[str]:
    """Columns like `anna_rating` and `judge_2`, or those of Quepid's book export, which bear people's names."""
    rest = [c for c in sheet.columns if c not in roles.values() and not _NOT_A_RATER.search(name_key(c))]
    raters = [column for column in rest if _ONE_RATER.fullmatch(name_key(column))]
    from_quepid = list(map(name_key, sheet.columns[:2])) in (["query", "docid"], ["querytext", "docid"])
    if not raters and from_quepid and all(_holds_grades(sheet, column) for column in rest):
        raters = rest
    if raters:
        log.warning(f"{sheet.source} has no grade column, so these are read as ratings: {', '.join(raters)}.")
    return raters


def _holds_grades(sheet: Sheet, column: str) -> bool:
    try:
        return not (np.abs(sheet.numbers(sheet.require(column))) > _TOP_RATER_GRADE).any()
    except InputError:
        return False
