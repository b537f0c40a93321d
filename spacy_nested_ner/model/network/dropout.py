import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Draws one random byte a value. torch's own draws eight, which is slow on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not (dropped := min(round(256 * self.p), 255)):
            return input
        bits = input.new_empty(-(-input.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.uint8)[: input.numel()].view(input.shape) >= dropped
        return input * kept.to(input.dtype).mul_(256 / (256 - dropped))
