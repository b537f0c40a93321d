import numpy as np
import pytest
import torch
from thinc.api import Adam

from spacy_nested_ner.training.optimizer import create_fused_adam_v1


@pytest.mark.parametrize("grad_clip", [0.0, 1.0])
def test_it_steps_and_averages_as_thincs_adam_does(grad_clip):
    settings = {"L2": 0.01, "grad_clip": grad_clip, "use_averages": True}
    optimizers = create_fused_adam_v1(0.01, **settings), Adam(0.01, **settings)
    rng = np.random.default_rng(0)
    weights = [rng.standard_normal((7, 5), dtype="f")] * 2
    for size in [0.01, 5, 0.1, 30] * 5:
        gradient = size * rng.standard_normal((7, 5), dtype="f")
        for k, optimizer in enumerate(optimizers):
            weights[k], rest = optimizer((0, "W"), weights[k].copy(), gradient.copy(), lr_scale=2)
            assert not rest.any()
    assert weights[0] == pytest.approx(weights[1], abs=2e-4)
    ours, theirs = (optimizer.averages[0, "W"] for optimizer in optimizers)
    assert ours == pytest.approx(theirs, abs=2e-4)


def test_it_updates_the_weights_where_torch_has_a_device_of_its_own(monkeypatch):
    # On Apple's GPU, thinc's arrays stay on the CPU, and converting one copies it to the device.
    monkeypatch.setattr("thinc.util.get_torch_default_device", lambda: torch.device("meta"))
    optimizer = create_fused_adam_v1(0.1, L2=0, use_averages=True)
    weights, _ = optimizer((0, "W"), np.zeros(3, dtype="f"), np.ones(3, dtype="f"))
    assert weights == pytest.approx([-0.1] * 3)
    assert (optimizer.averages[0, "W"] < 0).all()
