import numpy as np
import pytest

from spacy_nested_ner.pipeline.component import Calibration


def test_the_fit_recovers_a_known_distortion():
    random, truth = np.random.default_rng(0), Calibration(0.6, -0.4)
    probabilities = random.uniform(0.01, 0.99, 20_000)
    right = [random.random() < truth.apply(p) for p in probabilities]
    fitted = Calibration.fit(probabilities, right)
    assert fitted == pytest.approx(truth, abs=0.04)
    assert fitted.undo(fitted.apply(0.3)) == pytest.approx(0.3)


def test_no_predictions_leave_the_scores_alone():
    assert Calibration.fit([], []) == pytest.approx(Calibration())
