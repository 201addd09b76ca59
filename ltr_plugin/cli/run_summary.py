"""What `run` and `demo` print: what was made, then the verdict, the cost in search time and one next step.

The details are in the report and in `--json`.
"""

from typing import TYPE_CHECKING

from ltr_plugin.cli import display
from ltr_plugin.cli.evaluate import show_notes
from ltr_plugin.cli.next_commands import command_line, on_cluster
from ltr_plugin.cli.upload import how_to_call, score_check
from ltr_plugin.core.plurals import counted

if TYPE_CHECKING:
    from ltr_plugin.api.run.clicks import NoNewClicks
    from ltr_plugin.api.run.run import RunResult

_RATED = "held-out-rated.csv"


def show_run(result: "RunResult") -> None:
    from ltr_plugin.api.run.folder import TO_TEACH

    show_model(result)
    display.line(f"To repeat this run: {on_cluster('run', '--config', result.config)}")
    step = _next_step(result)
    if (sheet := result.files.get(TO_TEACH)) and str(sheet) not in (step or ""):
        display.line(f"Pairs to rate for a better model: {sheet}")
    if step and (served := result.upload if result.promoted else result.fallback):
        display.line(f"\nYour application can search with {how_to_call(served)}")
    show_verdict(result)
    display.line("\nNext: " + (step or f"have your application search with {how_to_call(result.upload)}"))


def show_no_new_clicks(result: "NoNewClicks") -> None:
    still = f" {result.tried.name}@v{result.live_number} is still live." if result.live_number else ""
    display.line(f"Nothing was trained: {result.reason}.{still}\n\nNext: run again when the log has new clicks.")


def show_model(result: "RunResult") -> None:
    model, counts = result.upload.model, result.upload.model.record.counts
    assert counts and counts.queries
    for reason, count in result.logged.dropped.counts.items():
        display.line(f"Judgments dropped, {reason}: {count:,}")
    for offer in result.candidates.offers:
        display.line(offer.sentence)
    display.line(
        f"Trained {counted(counts.trees, 'tree') if counts.trees else 'a model'} on "
        f"{counted(counts.queries, 'query')}, and held {result.comparison.queries:,} out for the test. The model "
        f"reads {len(model.features)} of {counted(len(result.logged.origin.featureset), 'feature')} and rescores the "
        f"top {model.window} hits."
    )
    display.line(f"{score_check(result.upload)}\nReport: {result.report}")


def show_verdict(result: "RunResult") -> None:
    show_notes(result.comparison.notes)
    display.line("\n".join(["", _verdict(result), *_evidence(result), *_search_time(result)]))


def _verdict(result: "RunResult") -> str:
    done, version = result.upload, result.upload.version
    if result.promoted:
        proof = "" if _is_proven(result) else " without proof, since nothing was live"
        return f"{version.id} was promoted{proof}: {result.reason}."
    if result.fallback and result.fallback.version.id == version.id:
        return f"{version.id} is live, but it is no gain: {result.reason}."
    if result.fallback:
        live = f"So that the name works, {result.fallback.version.id} is live and keeps the first pass's order."
    else:
        live = f"{version.name}@v{done.live_number} is still live." if done.live_number else "No version is live."
    return f"{version.id} was not promoted: {result.reason}. {live}"


def _is_proven(result: "RunResult") -> bool:
    if test := result.click_test:
        return test.served.low > 0
    return result.comparison.system(result.upload.version.id).outcome == "better"


def _evidence(result: "RunResult") -> list[str]:
    from ltr_plugin.api.evaluation.systems import FIRST_PASS

    comparison = result.comparison
    if test := result.click_test:
        served, new = (
            f"{each.mean:+.4f} (95% interval {each.low:+.4f} to {each.high:+.4f})"
            for each in (test.served, test.as_new)
        )
        return [
            f"On the hits that users were shown for {counted(comparison.queries, 'held-out query')}, "
            f"{comparison.metric} changes by {served}.",
            *[f"If nobody had typed those queries before, it would change by {new}."] * (new != served),
        ]
    first_pass = comparison.system(FIRST_PASS)
    alone = "" if first_pass is comparison.baseline else f" The first pass alone scores {first_pass.value:.4f}."
    return [comparison.evidence(comparison.system(result.upload.version.id)) + alone]


def _search_time(result: "RunResult") -> list[str]:
    """The trials' estimates are of another measure than the live searches' times, so only their ratio is shown."""
    from ltr_plugin.api.evaluation.systems import FIRST_PASS

    comparison, lines = result.comparison, []
    if cost := comparison.cost(comparison.system(result.upload.version.id)):
        first_pass = comparison.system(FIRST_PASS)
        alone = "" if first_pass is comparison.baseline else f" The first pass alone takes {first_pass.p50_ms:.1f} ms."
        lines.append(cost + alone)
    if latency := result.latency:
        lines.append(
            f"The latency budget counts only the time inside the engine, which is {latency.model_ms:.2f} ms of the "
            f"{latency.budget_ms:.2f} ms allowed."
        )
    elif trade := result.upload.model.record.trade:
        more = f"{trade.loss:.3f} more" if round(trade.loss, 3) > 0 else "no more"
        lines.append(
            f"The best model in the trials scored {more}, and would take about "
            f"{trade.best_ms / trade.ms:.1f} times as long. `--latency-budget none` chooses by quality alone."
        )
    return lines


def _next_step(result: "RunResult") -> str | None:
    """None where all that is left is to call the model."""
    version = result.upload.version
    promote = on_cluster("models", "promote", version.id)
    if result.withheld_by == "experiment":
        stop = on_cluster("experiment", "stop", version.name)
        return f"when the experiment has its answer, stop it and make this version live.\n  {stop}\n  {promote}"
    if result.to_rate and result.withheld_by != "lost_record":
        return _how_to_rate(result)
    if result.withheld_by:
        return f"make it live when you are ready.\n  {promote}"
    if not (result.promoted and _is_proven(result)):
        return _how_to_do_better(result)
    if (replaced := result.comparison.baseline.name).startswith(f"{version.name}@") and not result.upload.parameters:
        undo = on_cluster("models", "rollback", version.name)
        return f"leave your application as it is. If you ever want {replaced} back:\n  {undo}"
    return None


def _how_to_rate(result: "RunResult") -> str:
    from ltr_plugin.api.run.folder import HELD_OUT, RATING_PAGE

    version, comparison = result.upload.version, result.comparison
    test = ["compare", "--index", version.index, comparison.baseline.name] if result.promoted else ["models", "promote"]
    return (
        f"rate the {counted(len(comparison.pairs_to_rate[version.id]), 'pair')} in {result.to_rate}, and test again. "
        f"You can also rate in {result.files.get(RATING_PAGE)} and merge the file that it downloads.\n"
        f"  {command_line('judgments', 'merge', result.files[HELD_OUT], result.to_rate, '--output', _RATED)}\n"
        f"  {on_cluster(*test, version.id, '--judgments', _RATED)}\n"
        "Merge the same grades into your own judgments too, so that the next run has them."
    )


def _how_to_do_better(result: "RunResult") -> str:
    from ltr_plugin.api.run.folder import FEATURES, HELD_OUT, TO_TEACH

    version = result.upload.version
    ours = result.comparison.system(version.id)
    if result.click_test and _is_proven(result):
        return f"let real traffic decide.\n  {on_cluster('experiment', 'start', version.id)}"
    if result.click_test:
        return "run again when the log has more clicks."
    if ours.value == 0:
        check = on_cluster("judgments", "check", result.files[HELD_OUT], "--index", version.index)
        return f"check that the judgments fit the index.\n  {check}"
    if ours.outcome == "too_few":
        return "judge more queries, and run again. About a fifth of them are held out for the test."
    if sheet := result.files.get(TO_TEACH):
        return (
            f"rate the pairs in {sheet}, add them to your judgments with `ltr-plugin judgments merge`, and run again."
        )
    if ours.outcome == "worse":
        return "open the report, and see which queries lost most and what the model put first for them."
    again = on_cluster("run", "--config", result.config, "--featureset", features := result.folder / FEATURES)
    return f"give the model more to go on. Add features to {features}, and run again.\n  {again}"
