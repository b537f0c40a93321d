"""From the model's probabilities to scores, each the chance that its mention is right."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_EDGE = 1e-7
_PRIOR_STRENGTH = 5.0  # a pull towards no calibration, which only a small dev set feels


class Calibration(NamedTuple):
    """Platt scaling: calibrated logit = slope * logit + shift."""

    slope: float = 1.0
    shift: float = 0.0

    def apply(self, probability: float) -> float:
        return _sigmoid(self.slope * _logit(probability) + self.shift)

    def undo(self, score: float) -> float:
        return _sigmoid((_logit(score) - self.shift) / self.slope)

    @classmethod
    def fit(cls, probabilities: Sequence[float], right: Sequence[bool]) -> "Calibration":
        inputs = np.array([[_logit(p), 1.0] for p in probabilities]).reshape(-1, 2)
        # Newton's method overshoots where the sigmoid is flat, so it starts where it is steepest.
        weights, prior = np.zeros(2), np.array(cls())
        for _ in range(50):
            scores = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
            gradient = inputs.T @ (scores - right) + _PRIOR_STRENGTH * (weights - prior)
            curvature = (inputs.T * scores * (1 - scores)) @ inputs + _PRIOR_STRENGTH * np.eye(2)
            weights -= np.linalg.solve(curvature, gradient)
        return cls(*weights.tolist()) if weights[0] > 0.01 else cls()


def _logit(probability: float) -> float:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability / (1 - probability))


def _sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
