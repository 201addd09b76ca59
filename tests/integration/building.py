"""Small models written out by hand, so that a test knows what each score must be."""

import pandas as pd

import ltr_plugin
from ltr_plugin.core.examples import origin_of
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.model import Model
from ltr_plugin.core.probes import sample_probes
from ltr_plugin.core.trees import Tree, Trees

TITLE = {"match": {"title": "{{keywords}}"}}


def number(field):
    return {"function_score": {"field_value_factor": {"field": field, "missing": 0}}}


def features(**queries):
    return FeatureSet(tuple(Feature(name, query) for name, query in queries.items()))


def judged(query, *doc_ids, **columns):
    rows = [{"query_id": "q", "query": query, "doc_id": doc_id, "relevance": 1.0, **columns} for doc_id in doc_ids]
    return pd.DataFrame(rows)


def model_on(examples, *trees, window=100):
    origin = origin_of(examples)
    names = origin.featureset.names
    return Model(Trees(trees), tuple(names), origin, window, sample_probes(examples, names))


def hand_made(cluster, index, featureset, judgments, *trees, first_pass=TITLE, window=100, **options):
    examples = ltr_plugin.log_features(
        judgments, index=index, featureset=featureset, first_pass=first_pass, cluster=cluster, **options
    )
    return model_on(examples, *trees, window=window)


def steps(column, values):
    """Trees that add 1 for each of these thresholds that a feature reaches."""
    return [Tree.stump(column, value, 0, 1) for value in values]


def served(cluster, index, name, text, start=0, size=10, **params):
    """What an application gets, as (id, score): through the stored template, or the library where there is none."""
    if cluster.backend == "client":
        hits = ltr_plugin.search(text, index=index, model=name, params=params, start=start, size=size, cluster=cluster)
        return [(hit.doc_id, hit.score) for hit in hits]
    body = {"id": name, "params": {"keywords": text, "from": start, "size": size, **params}}
    return [(hit["_id"], hit["_score"]) for hit in cluster.search(index, body, template=True)["hits"]["hits"]]


def ids(hits):
    return [hit[0] if isinstance(hit, tuple) else hit.doc_id for hit in hits]
