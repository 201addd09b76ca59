"""The query against a short field's own letters, without spaces or punctuation, by a script.

Character trigrams match what an analyser loses: compounds (`tshirt`), model numbers, misspellings, stop words, and
how much of the field is left over. They read a keyword's doc values. A stored document takes far longer to read, so
without a keyword there is one such feature, for small documents whose field has a word of the query.
"""

from collections.abc import Iterator

from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.progress import log
from ltr_plugin.features.suggest.corpus import TEXT, Corpus, Suggestion, match, on_field, scripted
from ltr_plugin.features.suggest.fillers import OTHER_WORDS
from ltr_plugin.features.suggest.profiles import FieldProfile

_FROM_DOC_VALUES = "if (!doc.containsKey(params.field)) { return 0; } List values = doc[params.field];"
# `params._source` unpacks a whole block of documents for each hit, and `_fields` only the part that has this one.
# That gives JSON text, in which this finds the strings under one top-level key.
_FROM_SOURCE = """
    String json = params._fields['_source'].value.utf8ToString();
    List values = [];
    int depth = 0, end = (int) Math.min(json.length(), 30000);
    boolean isKey = true, wanted = false;
    for (int i = 0; i < end; i++) {
      int c = json.charAt(i);
      if (c == 123 || c == 91) { depth++; } else if (c == 125 || c == 93) { depth--; }
      else if (c == 44 && depth == 1) { if (wanted) { break; } isKey = true; }
      else if (c == 34) {
        StringBuilder read = new StringBuilder();
        for (i++; i < end && (c = json.charAt(i)) != 34; i++) {
          if (c == 92) {
            c = 32;
            if (json.charAt(++i) == 117) { c = Integer.parseInt(json.substring(i + 1, i + 5), 16); i += 4; }
          }
          if (isKey || wanted) { read.append((char) c); }
        }
        if (isKey) { wanted = read.toString() == params.field; } else if (wanted) { values.add(read.toString()); }
        isKey = false;
      }
    }
"""
_OVERLAP = """
    String query = String.join('', words);
    double best = 0;
    for (int v = 0; v < values.size() && v < 30; v++) {
      String raw = values.get(v).toString().toLowerCase(Locale.ROOT);
      StringBuilder kept = new StringBuilder();
      for (int i = 0; i < raw.length() && i < 300; i++) {
        int c = raw.charAt(i);
        if (Character.isLetterOrDigit(c)) { kept.appendCodePoint(c); }
      }
      String text = kept.toString();
      int n = text.length() < query.length() ? text.length() : query.length();
      if (n == 0) { continue; }
      if (n > 3) { n = 3; }
      double found = 0, runs = 0;
      if (params.of != 'query') {
        for (int i = n; i <= text.length(); i++) { runs++; if (query.contains(text.substring(i - n, i))) { found++; } }
      }
      if (params.of != 'field') {
        for (int i = n; i <= query.length(); i++) { runs++; if (text.contains(query.substring(i - n, i))) { found++; } }
      }
      best = Math.max(best, found / runs);
    }
    return best;
"""
_MIN_CHARACTERS = 3
_SMALL_DOCUMENT_CHARACTERS = 4000
_IN_COMMON = "The share of three-letter runs that the query and {} have in common."


def trigram_features(corpus: Corpus) -> Iterator[Suggestion]:
    if not corpus.allows_scripts:
        return
    main = corpus.main_text
    keywords = [profile for profile in corpus.of_kind("keyword") if _holds_words(profile)]
    sub_field = next((profile for profile in keywords if main and profile.field.source == main.field.source), None)
    if main and sub_field:
        for suffix, of, priority, note in (
            ("similarity", "both", 1.2, _IN_COMMON),
            ("covers_query", "query", 0.9, "The share of the query's three-letter runs that {} has."),
            ("in_query", "field", 0.8, "The share of the three-letter runs of {} that the query has."),
        ):
            overlap = _overlap(_FROM_DOC_VALUES, sub_field.name, of, fillers="" if of == "field" else corpus.fillers)
            yield on_field(main, suffix, overlap, priority, note.format(main.name))
    elif main and not main.is_long and not corpus.long_queries and _is_small_source(main):
        overlap = _overlap(_FROM_SOURCE, main.field.source, "both", match(main.name), corpus.fillers)
        note = f"{_IN_COMMON.format(main.name)} It reads _source, and is 0 unless they share a word."
        yield on_field(main, "similarity", overlap, 1.2, note)
    elif main and not main.is_long and not corpus.long_queries:
        log.info("A keyword sub-field of '%s' would let a model compare its letters with the query.", main.name)
    texts = {profile.name for profile in corpus.of_kind("text")}
    for profile in keywords:
        if profile is not sub_field:
            # Each value takes its time, so a list is read only where its text has a word of the query.
            among = match(profile.field.source) if profile.is_list and profile.field.source in texts else None
            overlap = _overlap(_FROM_DOC_VALUES, profile.name, "field", among)
            note = f"1 if the query names a value of {profile.name}, and less if it has only part of one."
            yield on_field(profile, "in_query", overlap, 0.3 if profile.is_multi_field else 0.8, note)


def _overlap(reading: str, field: str, of: str, among: JsonObject | None = None, fillers: str = "") -> JsonObject:
    return scripted(reading + OTHER_WORDS + _OVERLAP, among, field=field, of=of, fillers=fillers, query=TEXT)


def _is_small_source(profile: FieldProfile) -> bool:
    """Whether the field is at the top of a `_source` that is quick to read."""
    size = sum(len(str(document)) for document in profile.sample) / len(profile.sample)
    in_source = any(profile.field.source in document for document in profile.sample)
    return in_source and "." not in profile.field.source and size <= _SMALL_DOCUMENT_CHARACTERS


def _holds_words(profile: FieldProfile) -> bool:
    """Whether its doc values hold short text: `ignore_above` leaves long values out."""
    limit = profile.field.mapping.get("ignore_above", float("inf"))
    fitting = sum(_MIN_CHARACTERS <= len(text) <= limit for text in profile.counts)
    readable = profile.has_doc_values and not profile.field.nested and not profile.is_long
    return readable and fitting > 0.8 * len(profile.counts)
