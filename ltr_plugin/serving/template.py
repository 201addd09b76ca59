"""The stored search template that an application calls: the first pass, the window and one model."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ltr_plugin.cluster.hit_ids import WITH_NUMBERS
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import UnsupportedError
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.first_pass import FirstPass

IDS_ONLY, BY_NUMBER = "ids_only", "_by_number"
_PAGING = {"from": 0, "size": 10}


def passing_on(featureset: FeatureSet) -> dict[str, str]:
    """Template text that hands each of a request's parameters on, with its type."""
    as_json = {name for name, structured in featureset.parameters.items() if structured} | featureset.numeric_params
    return {
        name: f"{{{{#toJson}}}}{name}{{{{/toJson}}}}" if name in as_json else f"{{{{{name}}}}}"
        for name in featureset.parameters
    }


def search_template(
    first_pass: FirstPass, inputs: FeatureSet, rescore: str | None = None, filtered_by: str | None = None
) -> str:
    """With `ids_only`, a request leaves out `_source` and whatever else only decorates the hits.

    With `_by_number` too, it leaves out the ids: see `HitIds`.
    """
    if taken := inputs.parameters.keys() & {*_PAGING, IDS_ONLY, BY_NUMBER}:
        raise UnsupportedError(f"The template itself uses the parameter '{taken.pop()}'. Give yours another name.")
    selecting = first_pass.selecting_options
    decorating = mustache.members({key: value for key, value in first_pass.options.items() if key not in selecting})
    query = f'{{"bool": {{"must": {first_pass.text} , "filter": {filtered_by} }} }}' if filtered_by else first_pass.text
    text = (
        f'{{"from": "{{{{from}}}}", "size": "{{{{size}}}}", "query": {query} {mustache.members(selecting)}'
        + _either(IDS_ONLY, ', "_source": false ' + _either(BY_NUMBER, mustache.members(WITH_NUMBERS), ""), decorating)
        + (f', "rescore": {rescore} ' if rescore else "")
        + " }"
    )
    return _for_requests(text, inputs)


def _for_requests(text: str, inputs: FeatureSet) -> str:
    """Make a template read the query text from `keywords`, and fall back on the defaults."""
    defaults = {**_PAGING, **inputs.defaults}

    def rewrite(tag: re.Match[str]) -> str:
        function, _, argument, sigil, name = tag.groups()
        root = (argument or name).split(".")[0]
        if root in inputs.text_params or root == KEYWORDS:
            if function:
                return '["{{keywords}}"]' if function == "toJson" else "{{keywords}}"
            return f"{{{{{sigil}{KEYWORDS}}}}}"
        if root not in defaults:
            return tag[0]
        if sigil and not mustache.is_absent(defaults[root]):
            raise UnsupportedError(f"'{root}' opens a Mustache section, so it cannot also have a default.")
        if sigil:
            return tag[0]
        present = f"{root}.size" if isinstance(defaults[root], list) else root
        absent = _literal(tag[0], defaults)
        if function == "toJson" and argument == root != present:  # one value is a list of it, and stays text
            absent = _either(root, f'["{{{{{root}}}}}"]', absent)
        return _either(present, tag[0], absent)

    return re.sub(f"{mustache.FUNCTION.pattern}|{mustache.TAG.pattern}", rewrite, text)


def _either(name: str, present: str, absent: str) -> str:
    return f"{{{{#{name}}}}}{present}{{{{/{name}}}}}{{{{^{name}}}}}{absent}{{{{/{name}}}}}"


def _literal(tag: str, defaults: Mapping[str, Any]) -> str:
    """What a tag gives for the default, with nothing in it that reads as a tag."""
    rendered = mustache.render(tag, defaults)
    return mustache.literal(json.loads(rendered)) if "toJson" in tag else rendered.replace("{", "\\u007b")
