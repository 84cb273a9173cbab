import numpy as np
import pytest
from sklearn.datasets import load_digits

from qrbm_compile.errors import QRBMError
from qrbm_compile.learn.contrastive import train_boltzmann
from tests.oracles import exact_distribution, states


def test_it_learns_bars_and_stripes():
    lines = states(3)
    patterns = np.unique(np.vstack([lines.repeat(3, axis=1), np.tile(lines, 3)]), axis=0)
    marginal = exact_distribution(train_boltzmann(patterns, 6)).reshape(2**9, -1).sum(axis=1)
    chances = marginal[patterns @ 2 ** np.arange(9)[::-1]]
    assert chances.sum() > 0.85  # Chance would give these 14 patterns 0.03.
    assert chances.min() > 0.03


def test_it_models_digits_better_than_independent_pixels():
    pixels = load_digits().images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) > 6
    train, test = pixels[::2], pixels[1::2]
    on = train.mean(axis=0).clip(1e-3)
    independent = np.log(np.where(test, on, 1 - on)).sum(axis=1).mean()
    assert train_boltzmann(train, 4, updates=600).log_likelihood(test).mean() > independent + 0.3


def test_it_repeats_and_reports_progress():
    calls = []
    first = train_boltzmann(states(2), 1, updates=2, progress=lambda *call: calls.append(call))
    assert calls == [(1, 2), (2, 2)]
    assert first == train_boltzmann(states(2), 1, updates=2)
    assert first != train_boltzmann(states(2), 1, updates=2, seed=1)


@pytest.mark.parametrize(
    ("X", "hidden", "message"),
    [([0, 1], 1, "shape"), ([[0, 16]], 1, r"\[0, 1\], but found 16"), ([[0, 1]], 0, "hidden")],
)
def test_mistakes_are_named(X, hidden, message):
    with pytest.raises(QRBMError, match=message):
        train_boltzmann(X, hidden)
