"""Plots of how a model was made, each drawn only where its record has the data."""

import re
from collections.abc import Callable
from string import ascii_uppercase

from matplotlib.axes import Axes

from ltr_plugin.core.model import Model
from ltr_plugin.core.plurals import counted
from ltr_plugin.core.reliability import Reliability
from ltr_plugin.report.plotting import BASELINE, BETTER, COLOURS, DASHED, LINE, Bar, Key, Plot, plot

_MAX_FEATURES = 15


def learning_curve(name: str, model: Model) -> Plot | None:
    curve = model.record.curve
    if not curve or not curve.validation:
        return None
    parts = ("Training queries", curve.train, BASELINE), ("Validation queries", curve.validation, COLOURS[0])
    lines = {Key(LINE, colour, label): values for label, values, colour in parts if values}
    kept = [Key(DASHED, BETTER, f"The model keeps {counted(curve.best, 'round')}")] if curve.best else []

    def draw(axes: Axes) -> None:
        for line, values in lines.items():
            axes.plot(range(1, len(values) + 1), values, "-" if len(values) > 1 else "o", color=line.colour)
        if curve.best:
            axes.axvline(curve.best, color=BETTER, linewidth=1, linestyle="--")
        axes.set(xlabel="Training round", ylabel=curve.metric)
        axes.locator_params("x", integer=True, min_n_ticks=1)

    return plot(f"Learning curve: {name}", "The score after each round of training.", draw, [*lines, *kept])


def feature_importance(name: str, model: Model) -> Plot | None:
    if not (importance := model.record.importance):
        return None
    shares = sorted(importance.items(), key=lambda item: -item[1])[:_MAX_FEATURES]
    bars = [Bar(feature, share, f"{share:.1%}") for feature, share in shares]
    shown = f" These are the top {len(shares)} of {len(importance)}." if len(shares) < len(importance) else ""
    return Plot(
        f"Feature importance: {name}", f"Each feature's share of the gain from the trees' splits.{shown}", bars=bars
    )


def tradeoff(name: str, model: Model) -> Plot | None:
    """Older records lack the first pass's time, and have its score alone. Their labels say "1 features"."""
    record = model.record
    points = sorted(((each.ms, each) for each in record.tradeoff or () if each.ms is not None), key=lambda at: at[0])
    if not points:
        return None
    metric = measured.metric if (measured := record.validation or record.curve) else "NDCG"
    first_pass, first_pass_ms = record.validation.first_pass if record.validation else None, record.first_pass_ms
    key = [
        Key(
            letter,
            BETTER if point.chosen else COLOURS[0],
            re.sub(r"^1 features", "1 feature", point.label) + " (chosen)" * point.chosen,
        )
        for letter, (_, point) in zip(ascii_uppercase, points, strict=False)
    ]

    def draw(axes: Axes) -> None:
        for place, ((ms, point), (letter, colour, _)) in enumerate(zip(points, key, strict=False)):
            axes.plot(ms, point.quality, "D" if point.chosen else "o", color=colour)
            offset = (9, -9) if place % 2 else (-9, 9)  # neighbours are often close, on a rising curve
            axes.annotate(letter, (ms, point.quality), offset, textcoords="offset points", ha="center", va="center")
        if first_pass is not None:
            axes.axhline(first_pass, color=BASELINE, linewidth=1, linestyle="--")
            if first_pass_ms:
                axes.plot(first_pass_ms, first_pass, "s", color=BASELINE)
        axes.margins(0.08, 0.18)
        axes.set_xlim(left=0)
        axes.set(xlabel="Estimated search time in the engine, ms", ylabel=f"{metric} on validation queries")

    unranked = [Key("■" if first_pass_ms else DASHED, BASELINE, "First pass")] * (first_pass is not None)
    caption = "The chosen model, and quick trials of others. “Top 20” means that a model rescores the top 20 hits."
    return plot(f"{metric} against search time: {name}", caption, draw, [*unranked, *key])


def reliability_plot(name: str, bins: Reliability) -> Plot:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=BASELINE, linewidth=1, linestyle="--")
        axes.plot(bins.predicted, bins.observed, "o-", color=COLOURS[0])
        axes.set(xlabel="Predicted probability of being relevant", ylabel="Share of hits that are relevant")

    caption = (
        "How well the model's probabilities match the judgments. The mean gap (expected calibration error) is "
        f"{bins.error:.3f}, on {counted(sum(bins.counts), 'hit')} of the compared queries."
    )
    key = Key("●", COLOURS[0], "Observed"), Key(DASHED, BASELINE, "A perfect match")
    return plot(f"Reliability: {name}", caption, draw, key)


MODEL_PLOTS: tuple[Callable[[str, Model], Plot | None], ...] = (learning_curve, feature_importance, tradeoff)
