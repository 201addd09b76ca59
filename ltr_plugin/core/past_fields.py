"""How an index keeps past queries, and the scripts that read them.

No engine can keep a text field out of every hit, so no text is kept: only salted hashes of words, in binary doc
values. A document has one value for each set of past queries. A set's key is its tag and then its salt, so a model
reads its own set alone, and the mapping never grows.

    words   = tag (3 bytes), hidden fold, usual good count, usual bad count, then the queries, best grade first
    query   = fold, grade in percent, number of words, then for each word its hash (3 bytes) and 10 x its IDF
    vectors = tag (3 bytes), hidden fold, then for each fold its letter and the mean of the other folds' vectors.
              The last mean is that of all folds.

A training query names its fold, and does not see that fold's queries. Nor does it see any in a document whose hidden
fold is its own: that teaches a model what to make of a new document.
"""

from __future__ import annotations

import hashlib
import re
from typing import TYPE_CHECKING, Literal

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import KEYWORDS
from ltr_plugin.core.frames import INFERRED
from ltr_plugin.core.json_types import Json, JsonObject

if TYPE_CHECKING:  # a search needs no frame, and pandas takes long to import
    import pandas as pd

FIELD = "ltr_past"
WORDS, VECTORS = "words", "vectors"
FOLD, FOLDS = "ltr_fold", "abcde"
AS_NEW = "ltr_as_new"  # see click_sets.py
OWN_PARAMETERS, NO_FOLD = (FOLD, AS_NEW), "none"
DEFAULTS = {FOLD: NO_FOLD}
SALT_BITS = 28
_KEY = re.compile(r'"past_queries":\s*(\d+)')
_MOST_LETTERS, _MOST_WORDS, _STEM = 400, 32, 6
_IDEOGRAPHS = range(0x2E80, 0xAC00)
FNV_PRIME = 16_777_619

Side = Literal["good", "bad"]
Measure = Literal["bm25", "count", "likeness", "share"]

OPEN = f"""
    if (!doc.containsKey(params.field)) {{ return 0; }}
    long key = params.past_queries; int own = params.fold.hashCode(), at, end; byte[] b;
    for (BytesRef v : doc[params.field]) {{
        b = v.bytes; at = v.offset;
        if (v.length > 4 && ((b[at] & 255) << 16 | (b[at + 1] & 255) << 8 | b[at + 2] & 255) == key >> {SALT_BITS}) {{
            end = at + v.length; break;
        }}
    }}
    if (end == 0 || b[at + 3] == own) {{ return 0; }}
"""
# It splits the text as `words_of` does. The result is kept in `params`, of which each segment has a copy.
# `mask` has a bit for each hash's first byte, which tells most past queries that share no word at a glance.
_WORDS = f"""{OPEN}
    int[] q = params.hashes;
    if (q == null) {{
        String t = params.text; int size = (int) Math.min(t.length(), {_MOST_LETTERS}), h, k; Set s = new TreeSet();
        for (int i = 0; i <= size && s.size() < {_MOST_WORDS}; ++i) {{
            char c = i < size ? Character.toLowerCase(t.charAt(i)) : (char) 32;
            boolean part = Character.isLetterOrDigit(c), alone = c >= {_IDEOGRAPHS.start} && c < {_IDEOGRAPHS.stop};
            if (k > 0 && (!part || alone)) {{ s.add(h >>> 8); k = 0; }}
            if (part && k++ < {_STEM}) {{ h = ((k == 1 ? (int) (key % {2**SALT_BITS}) : h) ^ c) * {FNV_PRIME}; }}
            if (part && alone) {{ s.add(h >>> 8); k = 0; }}
        }}
        q = new int[s.size()]; k = 0;
        for (int each : s) {{ q[k++] = each; }}
        params.hashes = q;
    }}
    boolean good = params.side == 'good'; String asked = params.measure; boolean whole = !good || asked == 'share';
    int n = q.length; double[] tf = new double[2 * n]; double count, like, all, score, usual = b[at + (good ? 4 : 5)];
    long mask; if (asked != 'count') {{ for (int h : q) {{ mask |= 1L << (h >> 16); }} }}
    for (at += 6; at < end && (whole || b[at + 1] > 0); at += 3 + 4 * b[at + 2]) {{
        if (b[at] == own) {{ continue; }}
        double x = (good ? b[at + 1] : 100 - b[at + 1]) / 100.0, shared, total, found;
        int last = at + 4 * b[at + 2]; long hit; count += x;
        for (int p = at + 3; p < last; p += 4) {{ hit |= mask >> b[p]; }}
        for (int p = at + 3; p < last && (hit & 1) > 0; p += 4) {{
            int h = (b[p] & 255) << 16 | (b[p + 1] & 255) << 8 | b[p + 2] & 255; total += b[p + 3];
            for (int i = 0; i < n; ++i) {{
                if (q[i] == h) {{ tf[i] += x; tf[n + i] = b[p + 3]; shared += b[p + 3]; ++found; }}
            }}
        }}
        if (found > 0) {{ double s = shared / total * found / n; like += s * s * x; all += s * s; }}
    }}
    for (int i = 0; i < n; ++i) {{ score += tf[n + i] / 10 * tf[i] / (tf[i] + 0.3 + 0.9 * count / usual); }}
    return asked == 'bm25' ? score : asked == 'count' ? count : asked == 'likeness' ? like
        : all > 0 ? (like + 0.025) / (all + 0.05) : 0;
"""
_COSINE = f"""{OPEN}
    List q = params.vector; int n = q.size(); double dot, qq, dd;
    if (n != params.size) {{ return 0; }}
    for (at += 4; at + n + 1 < end && b[at] != own; at += n + 1);
    for (int i = 0; i < n; ++i) {{
        double x = ((Number) q.get(i)).doubleValue(), d = b[at + 1 + i]; dot += x * d; qq += x * x; dd += d * d;
    }}
    return qq * dd > 0 ? Math.max(0, 1 + dot / Math.sqrt(qq * dd)) : 0;
"""


def word_measure(key: int, side: Side, measure: Measure) -> JsonObject:
    """A feature's query. It scores 0 where there is no data."""
    script = script_of(_WORDS, key, WORDS, text=mustache.tag(KEYWORDS), side=side, measure=measure)
    return {"script_score": {"query": {"match_all": {}}, "script": script}}


def cosine(key: int, parameter: str, size: int) -> JsonObject:
    """1 + the cosine of the query's vector and the mean of a document's good past queries; 0 without either."""
    script = script_of(_COSINE, key, VECTORS, vector=mustache.to_json(parameter), size=size)
    return {"script_score": {"query": {"match_all": {}}, "script": script}}


def good_match(key: int) -> JsonObject:
    """Matches the documents that share a word with a good past query, by BM25. It visits all that have past queries."""
    script = script_of(_WORDS, key, WORDS, text=mustache.tag(KEYWORDS), side="good", measure="bm25")
    return {"script_score": {"query": {"exists": {"field": f"{FIELD}.{WORDS}"}}, "script": script, "min_score": 1e-6}}


def near_match(key: int, parameter: str, size: int) -> JsonObject:
    """Matches the documents that have good past queries, by `cosine`."""
    source = f"try {{ {_COSINE} }} catch (Exception fault) {{ return 0; }}"
    script = script_of(source, key, VECTORS, vector=mustache.to_json(parameter), size=size)
    having = {"exists": {"field": f"{FIELD}.{VECTORS}"}}
    return {"script_score": {"query": having, "script": script, "min_score": 1e-6}}


def script_of(source: str, key: int, field: str, **params: Json) -> JsonObject:
    """Without its spaces, the source is short enough for the script back end to store once."""
    common = {"past_queries": key, "field": f"{FIELD}.{field}", "fold": mustache.tag(FOLD)}
    tight = re.sub(r" (?=[^\w}])|(?<=[^\w}]) ", "", " ".join(source.split()))
    return {"source": tight, "params": common | params}


def keys_in(text: str) -> list[int]:
    """The sets of past queries that a template's text reads."""
    return sorted(set(map(int, _KEY.findall(text))))


def words_of(text: str) -> list[str]:
    """The distinct words, cut to their first letters, which stems them in any language. An ideograph is a word.

    >>> words_of("Interstellar 2: interstate, 東京")
    ['inters', '2', '東', '京']
    """
    letters = (letter if ord(letter) <= 0xFFFF else "  " for letter in text)  # Java counts these twice
    spaced = "".join(map(_spaced, "".join(letters)[:_MOST_LETTERS]))
    return list(dict.fromkeys(word[:_STEM] for word in spaced.split()))[:_MOST_WORDS]


def _spaced(letter: str) -> str:
    if not (letter.isalpha() or letter.isdecimal()):
        return " "
    return f" {letter} " if ord(letter) in _IDEOGRAPHS else letter.lower()[0]


def word_hash(word: str, key: int) -> int:
    """The top 24 bits of `fnv_hash`."""
    return fnv_hash(word, key) >> 8


def fnv_hash(text: str, key: int) -> int:
    """FNV-1a, which starts from the salt."""
    state = key % 2**SALT_BITS
    for letter in text:
        state = (state ^ ord(letter)) * FNV_PRIME % 2**32
    return state


def spelling_of(text: str) -> str:
    """Texts that differ only in case, punctuation or the order of their words are one past query."""
    return " ".join(sorted(re.findall(r"[^\W_]+", text.casefold())))


def fold_of(text: str) -> str:
    return FOLDS[int.from_bytes(hashlib.sha256(spelling_of(text).encode()).digest()[:4]) % len(FOLDS)]


def with_folds(judgments: pd.DataFrame) -> pd.DataFrame:
    """The judgments with each query's fold as a parameter, so that a search for it does not see its own grades."""
    folds = {text: fold_of(text) for text in judgments["query"].dropna().unique()}
    folded = judgments.assign(**{FOLD: judgments["query"].map(folds).astype("str")})
    folded.attrs = judgments.attrs | {INFERRED: list(dict.fromkeys([*judgments.attrs.get(INFERRED, ()), FOLD]))}
    return folded
