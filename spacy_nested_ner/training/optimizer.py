"""Adam as thinc has it, with the arithmetic done by torch in one pass over the weights."""

from typing import Any

import torch
from thinc.api import Optimizer, get_array_module
from torch.optim.adamw import adamw


def create_fused_adam_v1(
    learn_rate: Any, L2: float = 0.01, grad_clip: float = 1.0, use_averages: bool = False
) -> Optimizer:
    return FusedAdam(learn_rate, L2=L2, grad_clip=grad_clip, use_averages=use_averages)


class FusedAdam(Optimizer):
    def __call__(self, key: Any, weights: Any, gradient: Any, *, lr_scale: float = 1.0) -> Any:
        if not gradient.size:
            return weights, gradient
        xp = get_array_module(weights)
        weights, gradient = xp.ascontiguousarray(weights), xp.ascontiguousarray(gradient)
        if key not in self.mom1:
            self.mom1[key], self.mom2[key] = xp.zeros_like(weights), xp.zeros_like(weights)
        # Views. xp2torch would copy the arrays to Apple's GPU, and the update would be lost.
        values, slope, mean, square = map(
            torch.from_dlpack, (weights, gradient, self.mom1[key], self.mom2[key])
        )
        excess = None
        if self.grad_clip:
            norm = torch.dot(slope.ravel(), slope.ravel()).sqrt()
            excess = (norm / self.grad_clip).clamp(min=1)
        steps = values.new_tensor(self.nr_update[key])
        self.nr_update[key] += 1
        adamw(
            *([values], [slope], [mean], [square], [], [steps]),
            fused=True,
            grad_scale=excess,
            amsgrad=False,
            beta1=self.b1,
            beta2=self.b2,
            lr=self.learn_rate * lr_scale,
            weight_decay=self.L2,
            eps=self.eps,
            maximize=False,
        )
        slope.zero_()
        if self.averages is not None:
            self._average(key, weights)
        return weights, gradient

    def _average(self, key: Any, weights: Any) -> None:
        averages: Any = self.averages
        if key not in averages:
            averages[key] = get_array_module(weights).zeros_like(weights)
        decay = min((1 + self.nr_update[key]) / (10 + self.nr_update[key]), 0.9999)
        torch.from_dlpack(averages[key]).lerp_(torch.from_dlpack(weights), 1 - decay)
