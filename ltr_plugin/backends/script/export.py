"""A tree Model as stored scripts and a rescore query, for an engine with no plugin.

rescorers     = one a stage                            the stages' scores add up
  stage       = script_score(packed, trees)            unpacks the bins, reads doc values, sums the trees
  packed      = bool.should, one clause a feature      its bin, times the earlier features' bin counts
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltr_plugin.backends.script.painless_trees import BIN_SHIFT, bin_function, tree_functions
from ltr_plugin.backends.script.stages import Stage, script_id_for, stages_of
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import UnsupportedError
from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.model import Model
from ltr_plugin.core.queries import always_matching
from ltr_plugin.core.trees import Trees
from ltr_plugin.query.failsafe import failsafe
from ltr_plugin.query.failsafe.context import Context
from ltr_plugin.query.failsafe.scripts import safe_inlined
from ltr_plugin.query.inlining import Inlined, constant_value, inlined_columns

MAX_BYTES = 65_535
MAX_STAGES = 64
MAX_SCRIPTS = 16
MAX_DEPTH = 64
_MOST_RESCORERS = 4
_TEMPLATE_BYTES = 1000
_SPARE_BYTES = 2500
_PARTS_A_SCRIPT = 100
_CLAMP = "float clamp(double v){return v>0?(float)v:0;}"
# An inlined feature may keep things in its `params`, as a script may. The engine copies only the top for a segment.
_OWN = (
    "Map own(Map params,String key){def held=params.get(key);"
    "if(held instanceof Map){held=new Map[]{new HashMap(held)};params.put(key,held);}return ((Map[])held)[0];}"
)
_RETRAIN = "Train it with `--backend script`, which fits within the limits, or use a cluster that has the LTR plugin."


@dataclass(frozen=True)
class ScriptExport:
    """Painless sources by id, which is a hash of the source, and the Mustache text that calls them.

    The scores of `rescore_queries` add up. As rescorers in a row, each has the engine's limit of clauses to itself.
    """

    scripts: dict[str, str]
    rescore_queries: tuple[str, ...]
    stages: int


@dataclass(frozen=True)
class _Part:
    """One use of a script: the functions that it needs, and the expression that it returns."""

    functions: str
    result: str


def export_script(model: Model, field_types: Mapping[str, str] | None = None) -> ScriptExport:
    """Scripts, and queries that match every document with scores that add up to `model.predict`."""
    if not isinstance(model.scorer, Trees):
        raise UnsupportedError(
            "The script back end serves trees only: linear models and networks read exact values, which its bins "
            "do not keep. Train a tree learner, or use the plugin or client back end."
        )
    if model.origin is None:
        raise UnsupportedError("The model has no feature set, so no engine can serve it. Train on logged examples.")
    written, columns = model.origin.featureset, model.columns_in(model.origin.featureset)
    safe = failsafe(written, field_types or {}).features
    features = [safe[column] for column in columns]
    # Training fitted the stages to the features as they are written. Their safe code takes a stage's spare bytes.
    free = inlined_columns([written.features[column] for column in columns])
    for feature in (features[column] for column in model.scorer.columns):
        if feature.plugin_only:
            raise UnsupportedError(
                f"Feature '{feature.name}' uses {feature.plugin_only}, which only the LTR plugin has. {_RETRAIN}"
            )
    safe_code = {column: safe_inlined(code, Context(written, {})) for column, code in free.items()}
    growth = {code.source: len(code.source) - len(free[column].source) for column, code in safe_code.items()}
    fitted = _stages(model.scorer, free if sum(growth.values()) <= _SPARE_BYTES else safe_code)
    stages, parts = [replace(stage, inlined=safe_code) for stage in fitted], list[_Part]()
    lowest = [model.scorer.bounds[0], *[0.0] * (len(stages) - 1)]
    clauses = [_stage_query(stage, features, offset, parts) for stage, offset in zip(stages, lowest, strict=True)]
    scripts, homes = _share_scripts(parts)
    clauses = [re.sub("\0(\\d+)\0", lambda part: homes[int(part[1])], clause) for clause in clauses]
    query = clauses[0] if len(clauses) == 1 else f'{{"bool": {{"should": [ {", ".join(clauses)} ]}} }}'
    body = model.origin.first_pass.body | {"query": model.origin.first_pass.candidates_query}
    size = len((query + mustache.as_text(body)).encode()) + _TEMPLATE_BYTES
    if size > MAX_BYTES:
        raise UnsupportedError(
            f"The model's {len(stages)} stages need a search template of {size:,} bytes, and the engine stores "
            f"{MAX_BYTES:,}. Use fewer or shorter features. {_RETRAIN}"
        )
    return ScriptExport(scripts, tuple(clauses) if len(stages) <= _MOST_RESCORERS else (query,), len(stages))


def _stages(trees: Trees, free: Mapping[int, Inlined]) -> list[Stage]:
    if (depth := max((tree.depth for tree in trees.trees), default=0)) > MAX_DEPTH:
        raise UnsupportedError(f"The model has a tree of depth {depth}, and a script takes {MAX_DEPTH}. {_RETRAIN}")
    stages = list(itertools.islice(stages_of(trees.trees, free), MAX_STAGES + 1))
    if len(stages) > MAX_STAGES:
        raise UnsupportedError(
            f"The model's {len(trees.trees):,} trees use so many thresholds that they need more than {MAX_STAGES} "
            f"stages on the script back end, and each stage computes its features again. {_RETRAIN}"
        )
    if not all(stage.fits for stage in stages):
        raise UnsupportedError(f"One path through a tree reads more features than a stage's 24 bits hold. {_RETRAIN}")
    return stages


def _stage_query(stage: Stage, features: Sequence[Feature], offset: float, parts: list[_Part]) -> str:
    """The stage's clause. The parts that it calls are added to `parts`."""
    edges = {column: np.array(sorted(stage.edges[column]), np.float32) for column in sorted(stage.edges)}
    name, packs = f"s{len(parts)}", len(stage.packed) > 1
    functions, reads, clauses, params, readers, radix = [], [], [], {}, dict[str, str](), 1
    for place, (column, thresholds) in enumerate(edges.items()):
        binner = f"{name}b{place}"
        if code := stage.inlined.get(column):
            if code.source not in readers:
                readers[code.source] = f"{name}f{place}"
                functions.append(f"double {name}f{place}(Map doc,Map params){{{code.source}\n}}")
            if "params" in code.source:
                params[f"f{place}"] = code.params
            own_params = f"own(params,'f{place}')" if "params" in code.source else "null"
            functions.append(bin_function(binner, thresholds))
            reads.append(f"{binner}(clamp({readers[code.source]}(doc,{own_params})))")
        elif packs:
            clauses.append(_bin_query(features[column], thresholds, radix, binner, parts))
            reads.append(f"(int)s/{radix}%{len(thresholds) + 1}")
            radix *= len(thresholds) + 1
        else:
            clauses.append(features[column].text)
            functions.append(bin_function(binner, thresholds))
            reads.append(f"{binner}((float)s)")
    sums = tree_functions(f"{name}t", stage.trees, edges)
    bins = ",".join(f"{BIN_SHIFT}+{read}" for read in reads or ["0"])
    total = "+".join([repr(offset), *(f"{function}(x)" for function in sums)])
    functions += [
        *sums.values(),
        f"double {name}(double s,Map doc,Map params){{int[] x=new int[]{{{bins}}};return {total};}}",
    ]
    packed = always_matching(", ".join(clauses)) if clauses else '{"match_all": {} }'
    return _scripted(packed, _Part("\n".join(functions), f"{name}(_score,doc,params)"), parts, params)


def _bin_query(feature: Feature, edges: np.ndarray, radix: int, name: str, parts: list[_Part]) -> str:
    """A query that scores the feature's bin times `radix`. No match adds nothing, which is bin 0."""
    if (value := constant_value(feature)) is not None:
        boost = int(np.searchsorted(edges, np.float32(value), side="right")) * radix
        return mustache.as_text({"constant_score": {**feature.template["constant_score"], "boost": boost}})
    return _scripted(feature.text, _Part(bin_function(name, edges), f"{radix}*{name}((float)_score)"), parts, {})


def _scripted(query: str, part: _Part, parts: list[_Part], params: Mapping[str, object]) -> str:
    """A script_score query. Its script's id is not known yet, so the part's number between NULs stands there."""
    parts.append(part)
    values = mustache.as_text({"part": len(parts) - 1, **params})
    return (
        f'{{"script_score": {{"query": {query} , "script": {{"id": "\0{len(parts) - 1}\0", "params": {values} }} }} }}'
    )


def _share_scripts(parts: Sequence[_Part]) -> tuple[dict[str, str], dict[int, str]]:
    """Few scripts that hold all the parts, since engines ration compilations; and each part's script."""
    groups: list[dict[int, _Part]] = []
    for number, part in enumerate(parts):
        for group in [*groups, {}]:
            if len(group) < _PARTS_A_SCRIPT and len(_source(group | {number: part}).encode()) <= MAX_BYTES:
                groups += [] if group else [group]
                group[number] = part
                break
        else:
            raise UnsupportedError(f"A stage of the model does not fit a script's {MAX_BYTES:,} bytes. {_RETRAIN}")
    if len(groups) > MAX_SCRIPTS:
        raise UnsupportedError(
            f"The model needs {len(groups)} scripts of {MAX_BYTES:,} bytes, and the limit is {MAX_SCRIPTS}. {_RETRAIN}"
        )
    sources = [_source(group) for group in groups]
    ids = list(map(script_id_for, sources))
    homes = {number: script_id for script_id, group in zip(ids, groups, strict=True) for number in group}
    return dict(zip(ids, sources, strict=True)), homes


def _source(parts: dict[int, _Part]) -> str:
    calls = "".join(f"if(part=={number}){{return {part.result};}}" for number, part in parts.items())
    functions = "\n".join(part.functions for part in parts.values())
    return f"{_CLAMP}{_OWN}{functions}\nint part=((Number)params.get('part')).intValue();{calls}return 0;"
