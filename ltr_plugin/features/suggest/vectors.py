"""The similarity in meaning of a query and a document, computed in the engine for every candidate."""

from collections.abc import Iterator

from ltr_plugin.backends import backend_of
from ltr_plugin.cluster.neighbours import cosine_script
from ltr_plugin.cluster.vector_fields import VectorField, vector_fields
from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.neighbour_clauses import neighbours_in
from ltr_plugin.core.progress import log
from ltr_plugin.embeddings import encoder
from ltr_plugin.embeddings.query_values import as_vector
from ltr_plugin.features.suggest.context_columns import Column, query_columns
from ltr_plugin.features.suggest.corpus import Corpus, Suggestion, scripted
from ltr_plugin.features.suggest.profiles import FieldProfile

PARAMETER = "query_vector"


def similarity(field: VectorField, parameter: str) -> JsonObject:
    """1 + the cosine, since a score may not be negative; 0 where either vector is absent or all zeros."""
    return scripted(cosine_script(field), field=field.name, vector=mustache.to_json(parameter))


def vector_features(corpus: Corpus) -> Iterator[Suggestion]:
    fields = list(vector_fields(corpus.index).values())
    columns = query_columns(corpus.judgments) if fields else []
    parameters: dict[str, str] = {}
    own_clauses = neighbours_in(corpus.first_pass.body)
    for field in fields:
        column = _column_for(field, columns)
        searched = next((name for name, own in corpus.first_pass.vectors.items() if own == field.name), None)
        obstacle = None if searched and corpus.allows_scripts else _obstacle(corpus, field, column)
        if obstacle and (kinds := {kind for kind, name, _ in own_clauses if name == field.name}):
            # The first pass's own clause is a feature, unless the back end builds features where nothing can embed.
            if "knn" in kinds or not backend_of(corpus.cluster).renders_features:
                continue
            obstacle = f"a `neural` clause can be a feature only with --backend script, and {obstacle}"
        if obstacle:
            log.warning(f"The vectors in '{field.name}' are not used: {obstacle}.")
            continue
        number = len(parameters) + len(corpus.first_pass.vectors)
        numbered = f"{PARAMETER}_{number + 1}" if number else PARAMETER
        parameter = searched or (column.parameter if column else parameters.setdefault(str(field.encoder), numbered))
        profile = FieldProfile(corpus.index.fields[field.name], "vector", (), ())
        note = f"1 + the cosine of {parameter} and {field.name}; 0 without a vector."
        feature = Feature(f"{profile.label}_cosine", profile.from_root(similarity(field, parameter)), note=note)
        yield Suggestion(feature, 3, encoders={parameter: field.encoder} if field.encoder else {})


def _column_for(field: VectorField, columns: list[Column]) -> Column | None:
    """The column that gives queries' vectors of the field's length: the only one, or the one named after the field."""
    fitting = [column for column in columns if len(as_vector(column.values[0]) or ()) == field.dimension > 0]
    whole = [column for column in fitting if field.encoder or column.share == 1]
    named = [column for column in whole if field.name.lower() in column.parameter]
    return (named or whole)[0] if len(named or whole) == 1 else None


def _obstacle(corpus: Corpus, field: VectorField, column: Column | None) -> str | None:
    if not corpus.allows_scripts:
        return "their similarity needs a script, which this back end does not run"
    if not (field.encoder or column):
        return (
            f"nothing gives the queries' vectors. Name their model with --encoder {field.name}=MODEL, or give every "
            f"judged query a `{PARAMETER}` column of {field.dimension} numbers"
        )
    if not encoder.is_installed() and not (column and column.share == 1):
        return f"embedding the queries needs the '{encoder.EXTRA}' extra"
    return None
