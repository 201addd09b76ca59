"""The user's own query, whose top hits a model rescores."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ltr_plugin.core import mustache, sorts, template_tree
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.facets import with_facets
from ltr_plugin.core.featureset import FIRST_PASS, KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.files import MAX_DEFINITION_BYTES, PathLike, parse_json, read_bytes
from ltr_plugin.core.hybrid import DEFAULT_SIZE, PIPELINE, Fit, is_fused, is_hybrid, split
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.neighbour_clauses import vector_parameters, with_models
from ltr_plugin.core.queries import check_tags, keep_text, parses_strictly, searched_for, without_strict_syntax
from ltr_plugin.core.request_forms import body_of
from ltr_plugin.core.sources import SOURCES, Source, union

_REFUSED = {
    "rescore": "the model is the rescorer; move that query into a feature",
    "search_after": "it belongs to one page; page with `from`",
}
_DEFINING = ("derived", "runtime_mappings")
_PAGING = ("from", "size")
_TEXT_NAME = re.compile(r"q|(user|search)?_?(query|search|text|keyword|term)s?_?(string|text|terms?)?", re.IGNORECASE)


@dataclass(frozen=True)
class FirstPass:
    """A query template, and the other keys of its search body (`_source`, `highlight`, `aggs`, ...).

    `defaults` and `optional` are what the user said of its parameters. `paging` is its `from` and `size`, where they
    are tags. `plain` is the body before its facets were given their switches. `written` is the first pass as the user
    gave it, where keeping the query text as text has changed it. `sources` find more candidates, and those that were
    added find only what passes `bounds`. `hybrid` is the body of a search that was hybrid already, and `fit` is what
    its index and queries tell about it.
    """

    query: JsonObject
    options: JsonMapping = field(default_factory=dict)
    written: "FirstPass | None" = field(default=None, compare=False, repr=False)
    defaults: JsonMapping = field(default_factory=dict)
    optional: tuple[str, ...] = ()
    paging: JsonMapping = field(default_factory=dict)
    plain: JsonObject | None = field(default=None, compare=False, repr=False)
    sources: tuple[Source, ...] = ()
    bounds: Sequence[Json] = ()
    hybrid: JsonObject | None = field(default=None, repr=False)
    fit: Fit = field(default=Fit(), compare=False, repr=False)

    @cached_property
    def candidates_query(self) -> JsonObject:
        """The query with its sources, whose top hits fill the window."""
        shares = self.fit.shares
        sources = [shares[each.name].of(each) if each.own and each.name in shares else each for each in self.sources]
        query = union(self.query, sources, self.bounds)
        return with_models(query, self.fit.models) if self.fit.models else query

    @cached_property
    def text(self) -> str:
        return mustache.as_text(self.candidates_query)

    @property
    def added(self) -> tuple[Source, ...]:
        """The sources that widen the user's search."""
        return tuple(source for source in self.sources if not source.own)

    @property
    def own_sources(self) -> tuple[Source, ...]:
        """The parts of a hybrid search, beside its words."""
        return tuple(source for source in self.sources if source.own)

    @property
    def is_fused(self) -> bool:
        """Whether the user's search normalises its parts' scores, so that no rescored query gives its order."""
        return bool(self.hybrid and is_fused(self.hybrid["query"]))

    @property
    def summed(self) -> "FirstPass":
        """The user's search as one query, with its parts' scores as they are."""
        return replace(self.unwidened, fit=replace(self.fit, shares={}))

    @property
    def as_it_was(self) -> "FirstPass":
        """The user's own request. No model can be put under it if it is hybrid."""
        if not self.hybrid:
            return self.unwidened
        options = {key: value for key, value in self.hybrid.items() if key not in ("query", *_PAGING)}
        fit = replace(self.fit, pipeline=None, models={})
        return replace(self.unwidened, query=self.hybrid["query"], options=options, sources=(), fit=fit)

    @cached_property
    def vectors(self) -> dict[str, str]:
        """Each parameter that gives a query vector, with the field that it searches."""
        return vector_parameters(self.body)

    @property
    def unwidened(self) -> "FirstPass":
        """Without the sources that were added."""
        return self.widened((), ()) if self.added else self

    def widened(self, added: Sequence[Source], bounds: Sequence[Json]) -> "FirstPass":
        """With these sources in place of any that were added before. `to_dict` leaves them out."""
        return replace(self, sources=(*self.own_sources, *added), bounds=tuple(bounds) if added else ())

    @property
    def body(self) -> JsonObject:
        return self.plain or {"query": self.query, **self.options}

    @cached_property
    def parameters(self) -> dict[str, bool]:
        return mustache.parameters(self.body)

    @property
    def field_options(self) -> JsonObject:
        """The options that define fields, which a feature may read."""
        return {key: value for key, value in self.options.items() if key in _DEFINING}

    @property
    def collapse(self) -> Json:
        return self.options.get("collapse")

    @property
    def sort(self) -> Json:
        """`_score` and then a tie-breaker, or an order that a parameter decides."""
        return self.options.get("sort")

    @property
    def is_arranged(self) -> bool:
        """Whether it collapses or sorts its hits, so that no engine rescores it."""
        return bool(self.collapse or self.sort)

    @property
    def unarranged(self) -> "FirstPass":
        """Every match by its score, as a window holds them."""
        return replace(self, options={k: v for k, v in self.options.items() if k not in ("collapse", "sort")})

    def needs(self, given: Collection[str] = ()) -> list[str]:
        """The other parameters that a search must have, where it has these."""
        return mustache.needed(self.hybrid or {"query": self.query, **self.options}, {*given, *self.defaults})

    def bind(self, featureset: FeatureSet, columns: Collection[str]) -> FeatureSet:
        """The feature set, knowing which parameters take the query text here and in its features.

        No feature parses that text more strictly than this query does, since it would fail searches that this answers.
        """
        own = self.bound_inputs(featureset, columns)
        found = [name for name in own.text_params if name not in featureset.text_params]
        bound = featureset.bind({*columns, *own.parameters})
        bound = replace(bound, text_params=(*bound.text_params, *found))
        if parses_strictly(self.query, bound.texts):
            return bound
        features = (
            replace(feature, template=without_strict_syntax(feature.template, bound.texts))
            if feature.language == "mustache" and parses_strictly(feature.template, bound.texts)
            else feature
            for feature in bound.features
        )
        return replace(bound, features=tuple(features))

    def inputs(self, featureset: FeatureSet | None = None, *, alone: bool = False) -> FeatureSet:
        """All that reads a search's parameters: this query and, unless `alone`, the features."""
        itself = Feature(FIRST_PASS, self.body)
        if featureset is None:
            inputs = FeatureSet((itself,))
        elif alone:
            encoders = {name: encoder for name, encoder in featureset.encoders.items() if name in self.parameters}
            inputs = replace(featureset, features=(itself,), encoders=encoders)
        else:
            inputs = replace(featureset, features=(*featureset.features, itself))
        if self.fit.encoders:
            inputs = replace(inputs, encoders={**self.fit.encoders, **inputs.encoders})
        if self.added:
            inputs = replace(
                inputs,
                features=(*inputs.features, Feature(SOURCES, {"sources": [each.clause for each in self.added]})),
                defaults={name: value for each in self.added for name, value in each.defaults.items()}
                | dict(inputs.defaults),
                encoders={name: model for each in self.added for name, model in each.encoders.items()}
                | dict(inputs.encoders),
            )
        texts = [name for name in inputs.text_params if name in self.parameters]
        found = [] if texts else [name for name in self._named_text if name not in inputs.defaults]
        needed = set(self.needs()).intersection(self.needs([KEYWORDS, *texts, *found]))
        paging = [(key, name) for key, value in self.paging.items() for name in mustache.parameters({"": value})]
        return replace(
            inputs,
            text_params=(*inputs.text_params, *found),
            defaults={**inputs.defaults, **self.defaults, **self._page_defaults},
            optional=frozenset(self.parameters).difference(needed, inputs.texts, found),
            aliases=(
                *((KEYWORDS, name) for name in (*texts, *found)),
                *(each for each in paging if each[0] != each[1]),
            ),
        )

    def bound_inputs(
        self, featureset: FeatureSet | None, columns: Collection[str], has_text: bool = True
    ) -> FeatureSet:
        """This query's `inputs` alone, knowing which parameter takes the query text, given the judgments' columns."""
        inputs = self.inputs(featureset, alone=True)
        if self.parameters.keys() & set(inputs.texts):
            return inputs
        unknown = [name for name in self.parameters if name not in {*columns, *inputs.defaults, *inputs.encoders}]
        unknown = [name for name in unknown if (has_text or name in inputs.optional) and name not in self.vectors]
        searched = [name for name in unknown if name in searched_for(self.query)]
        needed = [name for name in unknown if name not in inputs.optional]
        named = [name for name in unknown if _TEXT_NAME.fullmatch(name)]
        for names in (searched, named, needed):
            if len(names) == 1:
                return self.inputs(replace(inputs, text_params=(*inputs.text_params, *names)), alone=True)
        return inputs

    @cached_property
    def _named_text(self) -> list[str]:
        """The parameter that is searched for and is named like a query's text, in a request with no `keywords`."""
        named = [name for name in searched_for(self.query) if _TEXT_NAME.fullmatch(name) and name not in self.defaults]
        return named if len(named) == 1 and KEYWORDS not in self.parameters else []

    @cached_property
    def _page_defaults(self) -> JsonObject:
        numbers = {key: _number_in(value, self.defaults) for key, value in self.paging.items()}
        return {key: number for key, number in numbers.items() if number is not None}

    def declaring(self, defaults: JsonMapping | None, optional: Collection[str] | None) -> "FirstPass":
        """With more defaults and optional parameters. Each replaces what was said of that parameter before."""
        if not defaults and not optional:
            return self
        defaults, optional = dict(defaults or {}), [optional] if isinstance(optional, str) else list(optional or ())
        declared = {
            "defaults": {name: value for name, value in self.defaults.items() if name not in optional} | defaults,
            "optional": [*(name for name in self.optional if name not in defaults), *optional],
        }
        return replace(self.from_dict({"source": (self.written or self)._source, **declared}), fit=self.fit)

    def to_dict(self) -> JsonObject:
        """The search body or, where that is not all, a `source` with what was said of its parameters."""
        declared = {"defaults": dict(self.defaults), "optional": list(self.optional)}
        declared = {key: value for key, value in declared.items() if value}
        return {"source": self._source, **declared} if declared or isinstance(self._source, str) else self._source

    @property
    def _source(self) -> mustache.Template:
        body = {**self.body, **self.paging}
        return mustache.as_text(body) if mustache.has_splices(body) else body

    @classmethod
    def from_dict(cls, data: Json, where: str = "The first pass") -> "FirstPass":
        """Take a request in any of the forms that docs/requests.md lists, apart from a stored template's id."""
        said = data if isinstance(data, dict) and data.keys() - {"defaults", "optional"} else {}
        defaults, optional = said.get("defaults") or {}, said.get("optional") or []
        if not isinstance(defaults, dict) or not isinstance(optional, list | tuple):
            raise InputError(f"{where}: `defaults` takes names with their values, and `optional` a list of names.")
        body = body_of({key: said[key] for key in said if key not in ("defaults", "optional")} or data, where)
        check_tags(mustache.as_text(body), where)
        optional = tuple(dict.fromkeys(map(str, optional)))
        checked = keep_text(body, mustache.parameters(body), where, same_hits=True)
        first_pass = cls._of(checked, defaults, optional, where)
        first_pass._check_parameters(where)
        return first_pass if checked == body else replace(first_pass, written=cls._of(body, defaults, optional, where))

    @classmethod
    def _of(cls, body: JsonObject, defaults: JsonMapping, optional: tuple[str, ...], where: str) -> "FirstPass":
        paging = {key: body[key] for key in _PAGING if mustache.parameters({"": body.get(key)})}
        for key, value in paging.items():
            if _number_in(value, dict.fromkeys(mustache.parameters({"": value}), 7)) != 7:
                raise InputError(f"{where} works out `{key}` from its parameters. Make it one tag, or remove it.")
        plain = _checked({key: value for key, value in body.items() if key not in _PAGING}, where)
        options = dict(with_facets(plain, optional))
        served, sources = split(options, size := _page_size(body), where)
        if is_hybrid(options):
            # These two find as many hits with each part as a page has.
            sized = {"size": size} if size != DEFAULT_SIZE and (is_fused(body["query"]) or "knn" in body) else {}
            query, plain, hybrid = served.pop("query"), plain | sized, options | sized
            return cls(query, served, None, defaults, optional, paging, plain, sources, hybrid=hybrid)
        changed = options != plain
        return cls(options.pop("query"), options, None, defaults, optional, paging, plain if changed else None)

    def _check_parameters(self, where: str) -> None:
        if not self.parameters:
            raise InputError(f"{where} never uses the query text. Write {mustache.tag(KEYWORDS)} where it belongs.")
        known = [*self.parameters, *mustache.parameters(dict(self.paging))]
        for name in (*self.defaults, *self.optional):
            if name not in known:
                raise InputError(f"{where} has no parameter '{name}'. It has: {', '.join(known)}.")
            if name in self.optional and name in self.defaults:
                raise InputError(f"'{name}' cannot be optional and have a default too. Choose one.")
            # Text that is left out is empty, which does no harm in a highlighter or a suggester.
            needed = mustache.needed(self.query) if name in (KEYWORDS, *self._named_text) else self.needs([KEYWORDS])
            if name in self.optional and name in needed:
                raise InputError(
                    f"{where} reads '{name}' outside a clause of its own, so it cannot be optional. Give it a default."
                )
            if name == KEYWORDS and name in self.defaults:
                raise InputError(f"'{KEYWORDS}' is the query text, which takes no default. It can be optional.")

    @classmethod
    def read(cls, path: PathLike) -> "FirstPass":
        return cls.from_dict(read_request(path), f"The first pass in {path}")

    @classmethod
    def over(cls, fields: Sequence[str]) -> "FirstPass":
        return cls({"multi_match": {"query": mustache.tag(KEYWORDS), "fields": list(fields)}})


def read_request(path: PathLike) -> Json:
    """A file's JSON, or its text if that is Mustache."""
    data = read_bytes(path, MAX_DEFINITION_BYTES)
    try:
        return parse_json(data, path)
    except InputError:
        text = data.decode(json.detect_encoding(data), "replace")
        if template_tree.has_structure_tags(text) and "\ufffd" not in text:
            return text
        raise


def _checked(body: JsonObject, where: str) -> JsonObject:
    """The body, if a model can be put under it. Every template takes a `sort` of its own accord."""
    if _only_passes_on("sort", body.get("sort")):
        del body["sort"]
    if sorts.only_by_relevance(sort := body.get("sort")):
        body.pop("sort", None)
    elif not sorts.by_relevance(sort) and not sorts.depends_on_request(sort):
        raise InputError(
            f"{where} has a `sort` that does not start with `_score`, so a model could change nothing. "
            "Remove it, and pass it as the template's `sort` parameter when a user asks for it."
        )
    if "collapse" in body and not (isinstance(body["collapse"], dict) and body["collapse"].get("field")):
        raise InputError(f'{where} has a `collapse` with no "field".')
    for clause in _REFUSED.keys() & body.keys():
        raise InputError(f"{where} has `{clause}`: {_REFUSED[clause]}. Remove it.")
    if PIPELINE in body:
        _check_pipeline(body, where)
    return body


def _check_pipeline(body: JsonObject, where: str) -> None:
    if not is_hybrid(body):
        raise InputError(f"{where} has `{PIPELINE}`: a pipeline can rescale the model's score. Remove it.")
    pipeline = body[PIPELINE]
    lists = (
        [each for key, each in pipeline.items() if key.endswith("_processors")] if isinstance(pipeline, dict) else []
    )
    is_listed = all(isinstance(each, list) and all(isinstance(one, dict) for one in each) for each in lists)
    if not (
        isinstance(pipeline, dict)
        and is_listed
        or isinstance(pipeline, str)
        and not mustache.parameters({"": pipeline})
    ):
        raise InputError(f"{where} has a `{PIPELINE}` that is neither a pipeline's name nor its lists of processors.")


def _page_size(body: JsonObject) -> int:
    return size if isinstance(size := body.get("size"), int) and size > 0 else DEFAULT_SIZE


def _number_in(value: Json, values: JsonMapping) -> int | None:
    found = re.search(r"\d+", mustache.render({"": value}, values))
    return int(found[0]) if found else None


def _only_passes_on(name: str, value: Json) -> bool:
    passed = mustache.to_json(name)
    return value in (passed, *(mustache.either_value(key, passed, ["_score"]) for key in (name, f"{name}.size")))
