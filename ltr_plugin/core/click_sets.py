"""Click statistics that belong to one version, and the script that reads them.

They are kept as a set of past queries is (see past_fields.py), so a new set changes nothing that another version reads.

    value = tag (3 bytes), no hidden fold, the document's rate without each fold and then with all, then the queries
    query = hash of its text (4 bytes), clicks (3 bytes), rate (2 bytes)

A rate is in thousandths. A search that names its fold in AS_NEW is scored as if nobody had typed it before.
"""

from typing import Literal

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import KEYWORDS
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.past_fields import AS_NEW, FNV_PRIME, FOLDS, OPEN, SALT_BITS, WORDS, script_of

Measure = Literal["click_rate", "query_clicks", "query_click_rate"]

RATE_STEPS = 1000
_MOST_LETTERS = 400
_SOURCE = f"""{OPEN}
    int fold = own >= {ord(FOLDS[0])} && own <= {ord(FOLDS[-1])} ? own - {ord(FOLDS[0])} : {len(FOLDS)};
    int place = at + 4 + 2 * fold;
    if (params.measure != 'click_rate') {{
        if (fold < {len(FOLDS)}) {{ return 0; }}
        String t = params.text; int h = (int) (key % {2**SALT_BITS}), gap = -1;
        for (int i = 0; i < t.length() && i < {_MOST_LETTERS}; ++i) {{
            char c = Character.toLowerCase(t.charAt(i));
            if (Character.isLetterOrDigit(c) || c == {ord("+")} || c == {ord("#")}) {{
                if (gap > 0) {{ h = (h ^ 32) * {FNV_PRIME}; }}
                h = (h ^ c) * {FNV_PRIME}; gap = 0;
            }} else if (gap == 0) {{ gap = 1; }}
        }}
        for (at = place + 2; at < end; at += 9) {{
            if ((b[at] << 24 | (b[at + 1] & 255) << 16 | (b[at + 2] & 255) << 8 | b[at + 3] & 255) == h) {{ break; }}
        }}
        if (at >= end) {{ return 0; }}
        if (params.measure == 'query_clicks') {{
            return (b[at + 4] & 255) << 16 | (b[at + 5] & 255) << 8 | b[at + 6] & 255;
        }}
        place = at + 7;
    }}
    return ((b[place] & 255) << 8 | b[place + 1] & 255) / {RATE_STEPS}.0;
"""


def click_measure(key: int, measure: Measure) -> JsonObject:
    """A feature's query. It scores 0 where there is no data."""
    script = script_of(_SOURCE, key, WORDS, text=mustache.tag(KEYWORDS), measure=measure, fold=mustache.tag(AS_NEW))
    return {"script_score": {"query": {"match_all": {}}, "script": script}}


def matched_form(text: str) -> str:
    """What the script hashes.

    >>> matched_form(" T-Shirt,  C++? ")
    't shirt c++'
    """
    counts = (ord(letter) <= 0xFFFF and (letter.isalpha() or letter.isdecimal() or letter in "+#") for letter in text)
    letters = (letter.lower()[0] if kept else " " for letter, kept in zip(text, counts, strict=True))
    return " ".join("".join(letters).split())
