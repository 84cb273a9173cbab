import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from qrbm_compile.model import Scores


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=25, deadline=None)
@given(pairs=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=20))
def test_scores_are_those_of_scikit_learn(pairs):
    truth, predicted = np.transpose(pairs)
    scores = Scores.of(truth, predicted, 3)
    recall = metrics.recall_score(
        truth, predicted, labels=range(3), average=None, zero_division=np.nan
    )
    np.testing.assert_allclose(np.array(scores.recall, float), recall)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert np.isclose(scores.balanced_accuracy, metrics.balanced_accuracy_score(truth, predicted))


@pytest.mark.parametrize(("right", "rows"), [(20, 20), (0, 7), (1, 1), (117, 120)])
def test_the_interval_is_wilsons(right, rows):
    scores = Scores.of(np.zeros(rows, int), (np.arange(rows) >= right).astype(int), 2)
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert scores.to_dict()["accuracy_interval"] == pytest.approx(list(expected))


def test_a_label_that_is_no_class_is_wrong_and_a_missing_one_is_not_counted():
    scores = Scores.of(np.array([0, 2, -1]), np.array([0, 1, 1]), 2)
    assert (scores.rows, scores.accuracy, scores.recall) == (2, 0.5, [1, None])
