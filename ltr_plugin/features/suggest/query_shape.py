"""The query alone. It orders nothing by itself, but tells trees what to expect of the other features."""

from collections.abc import Iterator

from ltr_plugin.core.featureset import Feature
from ltr_plugin.features.suggest.survey import TEXT, Suggestion, Survey, scripted

_SHAPE = """
    String query = params.query;
    if (params.count == 'words') { return new StringTokenizer(query).countTokens(); }
    int count = 0;
    for (int i = 0; i < query.length() && i < 2000; i++) {
      int c = query.charAt(i);
      if (params.count == 'digits' ? Character.isDigit(c) : Character.isLetterOrDigit(c)) { count++; }
    }
    return count;
"""


def query_features(survey: Survey) -> Iterator[Suggestion]:
    if not survey.scripts:
        return
    short = {} if survey.long_queries else {"letters": 0.4, "digits": 0.25}
    for count, worth in {"words": 0.8, **short}.items():
        query = scripted(_SHAPE, count=count, query=TEXT)
        yield Suggestion(Feature(f"query_{count}", query, note=f"The number of {count} in the query."), worth)
