"""Linear models and small networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np


@dataclass(frozen=True, eq=False)
class Network:
    """Inputs pass through sign(x) * ln(1 + |x|), then layers with ReLU between them; one layer is linear.

    The last layer's output z becomes `bias + 1 + z / (1 + |z|)`, which keeps its order and bounds the
    score, so that no hit in the window can fall below those past it. Weights are (inputs, units).
    """

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    bias: float = 0.0
    kind: ClassVar[str] = "network"

    @property
    def bounds(self) -> tuple[float, float]:
        return self.bias, self.bias + 2

    @property
    def columns(self) -> list[int]:
        return np.flatnonzero(np.abs(self.weights[0]).sum(axis=1)).tolist()

    def on_columns(self, columns: Sequence[int]) -> "Network":
        return replace(self, weights=(self.weights[0][list(columns)], *self.weights[1:]))

    def shifted(self, amount: float) -> "Network":
        return replace(self, bias=float(np.float32(self.bias + amount)))

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        inputs = np.asarray(matrix, np.float32)
        units = (np.sign(inputs) * np.log1p(np.abs(inputs))) @ self.weights[0] + self.biases[0]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            units = np.maximum(units, 0) @ weights + biases
        output = units[:, 0]
        return (self.bias + 1 + output / (1 + np.abs(output))).astype(np.float32)

    def to_dict(self) -> dict[str, Any]:
        return {
            "bias": self.bias,
            "weights": [layer.tolist() for layer in self.weights],
            "biases": [layer.tolist() for layer in self.biases],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Network":
        weights, biases = (tuple(np.array(layer, np.float32) for layer in data[key]) for key in ("weights", "biases"))
        return cls(weights, biases, float(data["bias"]))
