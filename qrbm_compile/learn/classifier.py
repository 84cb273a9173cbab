"""A QRBM network as a scikit-learn classifier."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, scale_inputs
from qrbm_compile.learn.neurons import NEURONS


class QRBMClassifier(ClassifierMixin, BaseEstimator):
    """A network with one output unit per class; the largest output wins."""

    def __init__(
        self,
        hidden_layer_sizes=(),
        neuron="rotation",
        random_state=0,
        max_iter=500,
        learning_rate=0.1,
        sharpness=20.0,
    ):
        self.hidden_layer_sizes = hidden_layer_sizes
        self.neuron = neuron
        self.random_state = random_state
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.sharpness = sharpness

    def fit(self, X, y, *, progress=None):
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise QRBMError("Training needs at least two classes, but the labels hold one class.")
        low, high = X.min(axis=0), X.max(axis=0)
        self.input_low_, self.input_high_ = low, np.where(high > low, high, low + 1 + abs(low))
        inputs = self.network_inputs(X).astype(np.float32)
        rng = np.random.default_rng(self.random_state)
        targets = np.eye(len(self.classes_), dtype=np.float32)[labels]
        layers, x = [], inputs
        for size in self.hidden_layer_sizes:
            rows = np.resize(rng.permutation(len(x)), size)
            layers.append(NEURONS[self.neuron](x, lambda z, rows=rows: z[rows].T.copy()))
            x = layers[-1].forward(x)[0]
        layers.append(NEURONS[self.neuron](x, lambda z: z.T @ targets / targets.sum(axis=0)))
        parameters = [p for layer in layers for p in layer.parameters]
        steps = [s for layer in layers for s in layer.steps]
        moments = [(np.zeros_like(p), np.zeros_like(p)) for p in parameters]
        for step in range(1, self.max_iter + 1):
            x, pulls, gradients = inputs, [], []
            for layer in layers:
                x, pull = layer.forward(x)
                pulls.append(pull)
            odds = np.exp(self.sharpness * (x - x.max(axis=1, keepdims=True)))
            d = (odds / odds.sum(axis=1, keepdims=True) - targets) / len(x)
            for pull in reversed(pulls):
                d, own = pull(d)
                gradients[:0] = own
            rate = self.learning_rate * min(step / 20, 1) * (1 - step / (self.max_iter + 1))
            for p, g, s, (m, v) in zip(parameters, gradients, steps, moments, strict=True):
                m += 0.1 * (g - m)
                v += 0.01 * (g * g - v)
                p -= rate * s * m / (np.sqrt(v) + 1e-12)
            if progress:
                progress(step, self.max_iter)
        self.network_ = Network(layer.freeze() for layer in layers)
        return self

    def network_inputs(self, X):
        """The features scaled into [0, 1], as `network_` takes them."""
        return scale_inputs(X, self.input_low_, self.input_high_)

    def predict(self, X):
        check_is_fitted(self)
        inputs = self.network_inputs(validate_data(self, X, reset=False))
        return self.classes_[self.network_.probabilities(inputs).argmax(axis=1)]
