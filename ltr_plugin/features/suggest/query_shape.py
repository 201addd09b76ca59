"""The query alone. It orders nothing by itself, but tells trees what to expect of the other features."""

from collections.abc import Iterator

from ltr_plugin.core.featureset import Feature
from ltr_plugin.features.suggest.corpus import TEXT, Corpus, Suggestion, scripted
from ltr_plugin.features.suggest.fillers import OTHER_WORDS

_SHAPE = """
    String query = params.query;
    if (params.count == 'words') { return new StringTokenizer(query).countTokens(); }
    int count = 0;
    boolean digits = params.count == 'digits';
    for (int i = 0; i < query.length() && i < 2000; i++) {
      int c = query.charAt(i);
      if (digits ? Character.isDigit(c) : Character.isLetterOrDigit(c)) { count++; }
    }
    return count;
"""


def query_features(corpus: Corpus) -> Iterator[Suggestion]:
    if not corpus.allows_scripts:
        return
    short = {} if corpus.long_queries else {"letters": 0.4, "digits": 0.25}
    for count, priority in {"words": 0.8, **short}.items():
        query = scripted(_SHAPE, count=count, query=TEXT)
        yield Suggestion(Feature(f"query_{count}", query, note=f"The number of {count} in the query."), priority)
    if corpus.fillers:
        query = scripted(f"{OTHER_WORDS} return words.size();", fillers=corpus.fillers, query=TEXT)
        note = "The number of words in the query, less the filler words, which good hits' titles seldom have."
        yield Suggestion(Feature("query_content_words", query, note=note), 0.85)
