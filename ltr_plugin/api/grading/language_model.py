"""Grading with a language model behind an OpenAI-compatible endpoint."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TypedDict

import pandas as pd

from ltr_plugin.api.arguments.inputs import judgments_from
from ltr_plugin.api.arguments.types import JudgmentsLike
from ltr_plugin.api.grading.documents import Documents
from ltr_plugin.api.grading.graded import Grades
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike, dump_json
from ltr_plugin.core.frames import parameter_columns, queries_of, require_columns
from ltr_plugin.core.progress import log
from ltr_plugin.evaluation.pooling import READING_AIDS
from ltr_plugin.io.text import whole_text
from ltr_plugin.judgments.language_model.asking import EndpointGrader, Limits
from ltr_plugin.judgments.language_model.endpoint import MAX_CONCURRENCY, ChatEndpoint
from ltr_plugin.judgments.language_model.rubric import DEFAULT_SCALE, Rubric, parse_scale, question
from ltr_plugin.judgments.model_grades import kept_scores
from ltr_plugin.judgments.scale import rating_scale

DEFAULT_PAIR_LIMIT = 5_000
MAX_PAIRS, MAX_EXAMPLES, MAX_GUIDELINES_BYTES = 200_000, 50, 2**20
_GRADES_FOR_A_SCALE = 20
PAIR = ["query_id", "doc_id"]


class EndpointOptions(TypedDict, total=False):
    endpoint: str | None
    scale: str | Sequence[float] | None
    guidelines: PathLike | None
    examples: JudgmentsLike | None
    context: Sequence[str] | None
    concurrency: int | None
    pair_limit: int | None
    token_limit: int | None
    dry_run: bool


class LanguageModel:
    """Without `documents`, it reads the `fields` of each pair from the pair's own row."""

    def __init__(
        self, model: str, options: EndpointOptions, documents: Documents | None, fields: Sequence[str] | None
    ) -> None:
        self._model, self._options, self._documents = model, options, documents
        self._fields = documents.fields if documents else list(fields or ["title"])
        self.parameters = [*(documents.first_pass.parameters if documents else ()), *(options.get("context") or ())]

    def grade(self, pairs: pd.DataFrame, people: pd.DataFrame | None, kept: Path | None, deadline: float) -> Grades:
        """`people` are judgments whose scale the grades take, unless one is given."""
        limits, rubric = self._limits(deadline), self._rubric(people, len(pairs))
        if len(pairs) > MAX_PAIRS:
            raise InputError(f"These are {len(pairs):,} pairs, and the limit is {MAX_PAIRS:,}. Grade them in parts.")
        require_columns(pairs, self._options.get("context") or (), "--context")
        questions = self._questions(pairs).dropna()
        questions = questions[~questions.isin([asked for asked, _ in rubric.examples])]  # it has been told those
        if questions.empty:
            raise InputError(f"No pair has a document with {' or '.join(self._fields)}. Check --index and --field.")
        endpoint = ChatEndpoint(self._options["endpoint"] or "", self._model, rubric.schema)
        identity = dump_json([endpoint.address.host, self._model, rubric.preamble]).decode()
        with closing(endpoint), kept_scores(kept, identity) as cache:
            grader = EndpointGrader(endpoint, rubric, cache, questions.tolist())
            usage = grader.usage
            log.info(
                f"To send to {self._model} at {usage.endpoint}: {usage.planned:,} pairs, about "
                f"{usage.estimated_tokens:,} tokens, with each document's {', '.join(self._fields)}. "
                f"The grades are {rubric.scale_text}."
                + f" Graded earlier: {cache.reused:,}." * bool(cache.reused)
                + f" --pair-limit stops it after {limits.pairs:,}." * (usage.planned > limits.pairs)
            )
            if self._options.get("dry_run"):
                usage.stopped_by = "--dry-run"
            else:
                grader.grade_all(limits)
        reached = questions.isin(list(grader.grades))
        rows = pairs.loc[questions.index[reached]].assign(relevance=questions.map(grader.grades).astype(float))
        waiting = questions.index if self._options.get("dry_run") else questions.index[~reached]
        return Grades(rows, self._model, self._fields, cache.reused, pairs["query_id"][waiting].nunique(), usage)

    def _limits(self, deadline: float) -> Limits:
        options = self._options
        pairs, tokens, at_once = options.get("pair_limit"), options.get("token_limit"), options.get("concurrency")
        limits = Limits(
            DEFAULT_PAIR_LIMIT if pairs is None else pairs,
            math.inf if tokens is None else tokens,
            deadline,
            Limits.concurrency if at_once is None else at_once,
        )
        if min(limits.pairs, limits.tokens) < 0 or not 1 <= limits.concurrency <= MAX_CONCURRENCY:
            raise InputError(f"--concurrency must be 1 to {MAX_CONCURRENCY}, and no limit can be below 0.")
        return limits

    def _rubric(self, people: pd.DataFrame | None, pairs: int) -> Rubric:
        given, path, source = self._options.get("scale"), self._options.get("guidelines"), self._options.get("examples")
        examples = None if source is None else judgments_from(source, self.parameters)
        scale: Sequence[float] = DEFAULT_SCALE
        if given is not None:
            scale = parse_scale(given)
        elif people is not None:
            scale = rating_scale(pd.factorize(people["query_id"])[0], people["relevance"].to_numpy())
            if len(scale) < 2 or len(people) < min(_GRADES_FOR_A_SCALE, pairs / 2):
                raise InputError("People's grades are too few to show their scale. Give it, as in --scale 0-3.")
        else:
            log.warning("The scale is taken to be 0 to 3. If your judgments have another, add --people or --scale.")
        if people is not None and not scale[0] <= people["relevance"].max() <= scale[-1]:
            raise InputError(f"People's grades go up to {people['relevance'].max():g}, which --scale does not hold.")
        guidelines = whole_text(path, MAX_GUIDELINES_BYTES) if path else ""
        return Rubric(scale, guidelines, () if examples is None else self._examples(examples, scale))

    def _examples(self, examples: pd.DataFrame, scale: Sequence[float]) -> list[tuple[str, float]]:
        if len(examples) > MAX_EXAMPLES:
            raise InputError(
                f"--examples has {len(examples):,} pairs. Each request holds them all, so the limit is {MAX_EXAMPLES}. "
                "Give all your judgments as --people."
            )
        shown = list(zip(self._questions(examples), examples["relevance"].tolist(), strict=True))
        for doc_id, (asked, grade) in zip(examples["doc_id"], shown, strict=True):
            if pd.isna(asked):
                raise InputError(f"--examples names the document '{doc_id}', for which there is no text.")
            if grade not in scale:
                raise InputError(
                    f"--examples gives '{doc_id}' the grade {grade:g}, which the scale lacks. Add --scale."
                )
        return shown

    def _questions(self, pairs: pd.DataFrame) -> pd.Series:
        """None for a pair whose document has no text. Only a page with no query needs no naming of its columns."""
        unnamed = [name for name in parameter_columns(pairs) if name not in (*READING_AIDS, *self._fields)]
        pages = pairs[pairs["query"].eq("")]
        steady = [name for name in unnamed if pages[name].astype(str).groupby(pages["query_id"]).nunique().max() == 1]
        searches = {each.id: each for each in queries_of(pairs, self.parameters)}
        searches |= {each.id: each for each in queries_of(pages, self.parameters or steady)}
        if self._documents:
            found = self._documents.readable(pairs["doc_id"].unique().tolist())
            texts = [found.get(doc_id) for doc_id in pairs["doc_id"].tolist()]
        else:
            require_columns(pairs, self._fields, "With no --index, the documents' text comes from the sheet")
            rows = pairs[self._fields].to_dict("records")
            texts = [{name: text for name, text in row.items() if pd.notna(text)} for row in rows]
        asked = [
            question(search.text, {name: v for name, v in search.params.items() if v is not None}, text)
            if text
            else None
            for search, text in zip(map(searches.__getitem__, pairs["query_id"].tolist()), texts, strict=True)
        ]
        return pd.Series(asked, pairs.index, object)
