"""Filler words: those that many queries have, and the titles of their best documents seldom do, as `buy` or `online`.

A title that has all the other words has what the query asks for, so some features leave them out.
"""

import re
from collections import Counter, defaultdict

from ltr_plugin.cluster.batches import even_sample
from ltr_plugin.cluster.groups import judged_documents
from ltr_plugin.features.suggest.corpus import Corpus
from ltr_plugin.features.suggest.profiles import flattened, words_of

# Painless that sets `words` to the query's other words. It keeps them in `params`, of which each segment has a copy.
OTHER_WORDS = """
    List words = params.words;
    if (words == null) {
      words = [];
      String typed = params.query.toLowerCase(Locale.ROOT) + ' ';
      int start = 0;
      for (int i = 0; i < typed.length() && i <= 300; i++) {
        if (i < 300 && Character.isLetterOrDigit(typed.charAt(i))) { continue; }
        String word = typed.substring(start, i);
        if (i > start && !(' ' + params.fillers + ' ').contains(' ' + word + ' ')) { words.add(word); }
        start = i + 1;
      }
      params.words = words;
    }
"""
_LEAST_QUERIES = 20
_WORDS_TRIED, _QUERIES_A_WORD, _DOCUMENTS_A_QUERY = 150, 12, 3
_MOST_IN_TITLES = 0.3
_MOST_WORDS = 50
_CAN_FILL = re.compile(r"(?!\d{1,3}$).{1,20}")  # a small number tells a sequel, a model or a size


def filler_words(corpus: Corpus) -> list[str]:
    """The most frequent first. A word of only a few queries is never one, so a model holds nothing of theirs."""
    main, judgments = corpus.main_text, corpus.judgments
    if judgments is None or not main or main.is_long or corpus.long_queries or not corpus.index.has_source:
        return []
    good = judgments[judgments["relevance"] > 0]
    texts = defaultdict(list)
    for text in good["query"].dropna().unique():
        for word in dict.fromkeys(words_of(text)):
            texts[word].append(text)
    counts = Counter({word: len(own) for word, own in texts.items() if _CAN_FILL.fullmatch(word)})
    tried = {
        word: even_sample(texts[word], _QUERIES_A_WORD)
        for word, count in counts.most_common(_WORDS_TRIED)
        if count >= _LEAST_QUERIES
    }
    if not tried:
        return []
    good = good[good["query"].isin({text for own in tried.values() for text in own})]
    best = good.sort_values("relevance", ascending=False, kind="stable").groupby("query").head(_DOCUMENTS_A_QUERY)
    sources = judged_documents(
        corpus.cluster, corpus.index.name, corpus.first_pass, best["doc_id"].tolist(), {"includes": [*main.sources]}
    )
    titles = defaultdict[str, set[str]](set)
    for text, doc_id in zip(best["query"], best["doc_id"], strict=True):
        for value in main.values_in(flattened(sources.get(doc_id, {}))):
            titles[text].update(words_of(value))

    def is_filler(word: str) -> bool:
        known = [titles[text] for text in tried[word] if titles[text]]
        return sum(word in title for title in known) < _MOST_IN_TITLES * len(known)

    return list(filter(is_filler, tried))[:_MOST_WORDS]
