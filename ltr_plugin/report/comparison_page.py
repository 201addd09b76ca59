"""The report of a comparison: the verdict, the figures, the plots, and every query."""

from collections.abc import Mapping

from ltr_plugin.core.files import PathLike, write_text
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import task
from ltr_plugin.core.reliability import Reliability
from ltr_plugin.evaluation import Comparison, ResultLists
from ltr_plugin.evaluation.ceiling import Candidates
from ltr_plugin.report.comparison_plots import ndcg_by_depth, per_query_change
from ltr_plugin.report.model_plots import MODEL_PLOTS, reliability_plot
from ltr_plugin.report.page import render
from ltr_plugin.report.query_table import Titles, query_table


def write_report(
    path: PathLike,
    comparison: Comparison,
    lists: Mapping[str, ResultLists],
    *,
    models: Mapping[str, Model] | None = None,
    reliabilities: Mapping[str, Reliability] | None = None,
    titles: Titles | None = None,
    candidates: Candidates | None = None,
    conclusion: str | None = None,
) -> None:
    """The mappings are by system name. `titles` is asked once, for the documents that the page shows."""
    with task("Drawing the report"):
        plots = [per_query_change(comparison, system.name) for system in comparison.challengers]
        model_plots = [draw(name, model) for name, model in (models or {}).items() for draw in MODEL_PLOTS]
        model_plots += [reliability_plot(name, bins) for name, bins in (reliabilities or {}).items()]
        page = render(
            "comparison.html",
            script="queries.js",
            comparison=comparison,
            candidates=candidates,
            conclusion=conclusion,
            plots=[*plots, ndcg_by_depth(comparison, lists)],
            model_plots=[drawn for drawn in model_plots if drawn],
            queries=query_table(comparison, lists, titles),
        )
    write_text(path, page)
