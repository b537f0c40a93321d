import numpy as np
import pytest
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
