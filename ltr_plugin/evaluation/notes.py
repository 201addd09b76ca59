"""Warnings that accompany evaluation results."""

from collections.abc import Mapping

import numpy as np

from ltr_plugin.core.agreement import agreement_of
from ltr_plugin.core.frames import graded_by_model, query_names
from ltr_plugin.core.judging import Judging
from ltr_plugin.core.model import Model
from ltr_plugin.core.plurals import counted
from ltr_plugin.evaluation.lists import Qrels, ResultLists

_JUDGED_GAP = 0.05


def seen_in_training(judged: Qrels, model: Model | None) -> int:
    pages = model.origin.page_parameters if model and model.origin else ()
    return model.count_seen(query_names(judged.queries, pages)) if model else 0


def judgment_notes(judged: Qrels) -> list[str]:
    notes = []
    if field := judged.collapsed_on:
        notes.append(
            f"The figures are for the list that users see, collapsed on '{field}'. A hit without a grade takes the "
            "grade of its group, and each group counts once."
        )
    if labellers := judged.labellers:
        share = graded_by_model(judged.frame).mean()
        which, how_far = ("The", "") if share == 1 else (f"{np.clip(share, 0.01, 0.99):.0%} of the", "to that extent ")
        notes.append(
            f"{which} judgments are model-labelled ({', '.join(labellers)}): {how_far}the figures measure agreement "
            "with a model, not with people."
        )
    if agreement := agreement_of(judged.frame):
        notes.append(agreement.text)
    if judged.without_relevant:
        notes.append(
            f"No document is judged relevant for {judged.without_relevant:,} of {counted(len(judged), 'query')}. "
            "Such a query scores 0, as in trec_eval."
        )
    return notes


def system_notes(name: str, lists: ResultLists, seen: int) -> list[str]:
    notes = []
    if seen:
        notes.append(
            f"{name} was trained on {seen:,} of the {counted(len(lists.judged), 'query')} evaluated here, so its "
            "figures are too high. Use held-out queries."
        )
    if len(lists.hits) and not len(lists.rankings.hits.query):
        notes.append(
            f"No hit of {name} is judged. Check the document ids: its own look like '{lists.hits['doc_id'][0]}', "
            f"and the judgments' like '{lists.judged.pairs['doc_id'][0]}'."
        )
    if lists.without_hits:
        notes.append(f"{name} has no hits for {counted(lists.without_hits, 'query')}. Such a query scores 0.")
    if lists.ignored:
        notes.append(f"{name} has {counted(lists.ignored, 'query')} without judgments, left out of the figures.")
    if lists.repeated and lists.judged.by_group:
        repeats = counted(lists.repeated, "hit repeats", "hits repeat")
        notes.append(f"{name} is not collapsed: {repeats} a group. A repeat earns nothing.")
    elif lists.repeated:
        notes.append(f"{name} has {counted(lists.repeated, 'repeated hit')}. A repeat earns nothing.")
    return notes


def unjudged_notes(lists: Mapping[str, ResultLists], depth: int, judging: Judging) -> list[str]:
    """Whose figure is in doubt: that of each system with far fewer judged hits than another."""
    shares = {name: share for name, found in lists.items() if (share := found.judged_share(depth)) is not None}
    fullest = max(shares, key=shares.__getitem__, default="")
    doubted = [
        f"The top {depth} of {name} is {share:.0%} judged, against {shares[fullest]:.0%} for {fullest}. "
        f"Unjudged hits count as not relevant, so {name} may be better than it looks here."
        for name, share in shares.items()
        if shares[fullest] - share > _JUDGED_GAP
    ]
    return [judging.finding] * bool(doubted) + doubted * (judging.kind != "positives")
