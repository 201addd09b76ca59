"""`compare-learners`."""

from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Output
from ltr_plugin.cli.train import MetricOption, SeedOption
from ltr_plugin.training.learners import LEARNERS


def compare_learners(
    examples: Annotated[
        list[Path], typer.Argument(help="One file of examples, or one file for each fold. LETOR files work too.")
    ],
    learner: Annotated[
        list[str] | None,
        typer.Option(
            help=f"A learner to compare: {', '.join(LEARNERS)}. The first is the baseline. Default: all that are "
            f"installed."
        ),
    ] = None,
    folds: Annotated[int | None, typer.Option(help="How many folds to cut one file into. Default: 5.")] = None,
    metric: MetricOption = "ndcg@10",
    backend: Annotated[
        str | None, typer.Option(help="Keep within the limits of this back end. Default: no limits.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="The HTML page to write the plots to.")] = Path("learners.html"),
    seed: SeedOption = 0,
) -> Output:
    """Compare several learners on the same examples, by cross-validation."""
    from ltr_plugin.api.compare_learners import compare_learners

    result = compare_learners(
        examples, learners=learner, folds=folds, metric=metric, backend=backend, report=report, seed=seed
    )

    def show() -> None:
        display.table(result.columns, result.rows, result.method)
        for note in result.notes:
            display.line(note)
        display.line(f"Wrote {report}.")

    return Output({**result.to_dict(), "report": str(report)}, show)
