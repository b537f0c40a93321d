"""The default encoder and head again in numpy, for prediction on a CPU.

A torch call costs several times a numpy call, and a sentence takes hundreds of them. Each class
here copies a trained module's weights, rearranged for speed, and gives that module's results.
"""

from typing import Any

from torch import nn

from ..network.bilstm import BiLSTMEncoder
from ..network.filtered_head import FilteredChartHead
from .bilstm import FastBiLSTM
from .filtered_head import FastFilteredHead


def fast_copy(module: nn.Module) -> Any:
    """None if the module has no numpy form."""
    if next(module.parameters()).device.type != "cpu":
        return None
    if isinstance(module, FilteredChartHead):
        return FastFilteredHead(module)
    if isinstance(module, BiLSTMEncoder) and module.tags is None and not module.upstream_width:
        return FastBiLSTM(module)
    return None
