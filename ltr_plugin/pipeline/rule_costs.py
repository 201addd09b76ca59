"""What business rules cost a live model in ranking quality."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.rules import Rule
from ltr_plugin.pipeline.systems import System


def with_rules(system: System, rules: Sequence[Rule]) -> System:
    """The same version with these rules in place of its own."""
    from ltr_plugin.serving.opening import ranker_for

    ranker = system.ranker
    assert ranker and ranker.version and ranker.model
    return replace(system, ranker=ranker_for(ranker.cluster, ranker.index, ranker.version, ranker.model, rules))


def rule_variants(systems: Mapping[str, System], rules: Sequence[Rule]) -> dict[str, tuple[str, System]]:
    """Each live model with each rule alone, then with all, by label; beside each, the model's own name."""
    models = {name: system for name, system in systems.items() if system.ranker and system.ranker.model}
    if not models:
        raise InputError("Rules shape a live model's list. Give --index and a model's name.")
    choices = {rule.name: (rule,) for rule in rules} | ({"all rules": tuple(rules)} if len(rules) > 1 else {})
    return {
        f"{name} + {label}": (name, with_rules(system, chosen))
        for name, system in models.items()
        for label, chosen in choices.items()
    }
