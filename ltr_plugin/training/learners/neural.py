"""One small network, trained on whole lists with any of four losses."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ltr_plugin.core.errors import InputError, import_extra
from ltr_plugin.core.network import Network
from ltr_plugin.training.job import Job
from ltr_plugin.training.learners.linear import Scaling
from ltr_plugin.training.learners.settings import own_settings
from ltr_plugin.training.rows import Rows

_DEFAULTS = {"units": 32, "layers": 1, "learning_rate": 0.005, "weight_decay": 0.01}
_PATIENCE = 6
_LISTS_A_STEP = 16
_LEAST_STEPS_AN_EPOCH = 20
_LONGEST_LIST = 128
# Lists are sampled to the length that this share of them stay within.
_WHOLE_LISTS = 0.95
# Outputs far from 0 would crowd together in the served score, z / (1 + |z|).
_SERVED_SPREAD = 0.5
_SPREAD_ROWS = 20_000


def _fit(loss_name: str, job: Job) -> Network:
    jax, optax = import_extra("jax", "neural"), import_extra("optax", "neural")
    from ltr_plugin.training.learners import neural_losses

    settings, rows, random = own_settings(job, _DEFAULTS), job.rows, np.random.default_rng(job.seed)
    scaling = Scaling.of(rows.matrix)
    inputs = np.empty(rows.matrix.shape, np.float32)
    for start in range(0, len(rows), _SPREAD_ROWS):
        inputs[start : start + _SPREAD_ROWS] = scaling(rows.matrix[start : start + _SPREAD_ROWS])
    sample = inputs[random.integers(len(rows), size=min(len(rows), _SPREAD_ROWS))]
    weights = np.ones(len(rows), np.float32) if rows.weights is None else rows.weights / rows.weights.mean()
    sizes = [rows.matrix.shape[1], *[settings["units"]] * settings["layers"], 1]
    layers = [
        (random.normal(0, (0.5 / width) ** 0.5, (width, units)).astype(np.float32), np.zeros(units, np.float32))
        for width, units in pairwise(sizes)
    ]
    optimizer = optax.adamw(settings["learning_rate"], weight_decay=settings["weight_decay"])
    list_losses = jax.vmap(getattr(neural_losses, loss_name))

    @jax.jit
    def step(layers: Any, average: Any, state: Any, lists: Any, gains: Any, weights: Any) -> Any:
        slopes = jax.grad(lambda layers: list_losses(_outputs(layers, lists), gains, weights).mean())(layers)
        updates, state = optimizer.update(slopes, state, layers)
        layers = optax.apply_updates(layers, updates)
        return layers, optax.incremental_update(layers, average, averaging), state

    # The model is a running mean of the steps, over about an epoch, which ranks more steadily than the last one.
    averaging = 1 / np.clip(rows.queries / _LISTS_A_STEP, _LEAST_STEPS_AN_EPOCH, 200)
    average, state, best = layers, optimizer.init(layers), None
    for _ in range(job.rounds):
        for places, real in _batches(rows, random):
            batch = inputs[places], rows.grades[places] * real, weights[places] * real
            layers, average, state = step(layers, average, state, *batch)
        network = _served(jax.device_get(average), scaling, sample)
        if not (job.watch and job.validation):
            best = network
            continue
        stop = job.watch(network.predict(job.validation.matrix))
        best = network if job.watch.improved or not best else best
        if stop or len(job.watch.curve) - job.watch.best >= _PATIENCE:
            break
    assert best
    return best


def _outputs(layers: Any, inputs: Any) -> Any:
    for weights, biases in layers[:-1]:
        sums = inputs @ weights + biases
        inputs = sums * (sums > 0)
    return (inputs @ layers[-1][0] + layers[-1][1])[..., 0]


def _served(layers: Any, scaling: Scaling, sample: np.ndarray) -> Network:
    outputs = _outputs(layers, sample)
    if not np.isfinite(outputs).all():
        raise InputError("The network's training diverged. Lower the parameter learning_rate.")
    weights, biases = map(list, zip(*layers, strict=True))
    factor = _SERVED_SPREAD / max(outputs.std(), 1e-6)
    weights[-1], biases[-1] = weights[-1] * factor, (biases[-1] - outputs.mean()) * factor
    return scaling.network(weights, biases)


def _batches(rows: Rows, random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """An epoch of row numbers, a list to a line, and which of them are not padding. All have one shape."""
    length = max(2, min(_LONGEST_LIST, int(np.quantile(rows.sizes, _WHOLE_LISTS, method="higher"))))
    # A list that is cut keeps up to half its places for relevant rows, which may be few.
    order = np.lexsort((random.random(len(rows)), rows.grades <= 0, rows.groups))
    favoured = (np.arange(len(rows)) - rows.offsets[rows.groups] < length // 2) & (rows.grades[order] > 0)
    order = order[np.lexsort((random.random(len(rows)), ~favoured, rows.groups))]
    useful = np.flatnonzero(np.bincount(rows.groups, rows.grades))
    steps = max(_LEAST_STEPS_AN_EPOCH, len(useful) // _LISTS_A_STEP)
    for queries in np.resize(random.permutation(useful), (steps, _LISTS_A_STEP)):
        real = np.arange(length) < rows.sizes[queries, None]
        yield order[rows.offsets[queries, None] + np.arange(length) * real], real


ranknet = partial(_fit, "ranknet")
lambdarank = partial(_fit, "lambdarank")
listnet = partial(_fit, "listnet")
softrank = partial(_fit, "softrank")
