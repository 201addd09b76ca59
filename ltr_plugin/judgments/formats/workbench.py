"""Judgment lists of OpenSearch's Search Relevance Workbench: as imported, or as its API returns them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ltr_plugin.core.files import PathLike
from ltr_plugin.core.tables import MODEL_LABEL, model_labellers
from ltr_plugin.core.text import write_json_text
from ltr_plugin.judgments.formats import needs, quepid

_MARK = "Model-labelled by "


def rows(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for judged in [hit["_source"] for hit in data["hits"]["hits"]] if "hits" in data else [data]:
        label = {}
        if judged.get("type") == "LLM_JUDGMENT":
            label["labelled_by"] = MODEL_LABEL + str((judged.get("metadata") or {}).get("modelId", "unnamed"))
        elif (description := str(judged.get("description"))).startswith(_MARK):
            label["labelled_by"] = MODEL_LABEL + description.removeprefix(_MARK)
        queries = judged["judgmentRatings"]
        if isinstance(queries, dict):
            queries = [{"query": text, "ratings": ratings} for text, ratings in queries.items()]
        yield from (row | label for row in quepid.case_rows({"queries": queries}))


def write(judgments: pd.DataFrame, path: PathLike) -> None:
    needs.distinct_texts(judgments, "Search Relevance Workbench")
    ratings = [
        {"query": query.text, "ratings": [{"docId": doc_id, "rating": str(grade)} for doc_id, grade in pairs]}
        for query, pairs in needs.by_query(judgments)
    ]
    name = Path(path).name.partition(".")[0]
    mark = _MARK + ", ".join(labellers) if (labellers := model_labellers(judgments)) else ""
    write_json_text(path, {"name": name, "description": mark, "type": "IMPORT_JUDGMENT", "judgmentRatings": ratings})
