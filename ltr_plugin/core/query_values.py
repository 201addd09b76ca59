"""The parameter values of queries. Logging and serving both get them here, so they cannot differ."""

from collections.abc import Sequence
from typing import Any

from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.tables import Query


def values_for(inputs: FeatureSet, queries: Sequence[Query]) -> list[dict[str, Any]]:
    return [inputs.values(query.text, query.params) for query in queries]
