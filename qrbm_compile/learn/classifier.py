"""A QRBM network as a scikit-learn classifier."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from math import ceil
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, scale_inputs
from qrbm_compile.ir.arrays import (
    MAX_UNITS,
    Floats,
    check_count,
    check_number,
    check_shape,
    clipping_problem,
    generator,
)
from qrbm_compile.learn.descent import Loss, descend
from qrbm_compile.learn.initialisation import initial_layers
from qrbm_compile.learn.losses import DEFAULT_SHARPNESS, cross_entropy, softmax, squared_error
from qrbm_compile.learn.neurons import NEURONS, Units
from qrbm_compile.learn.optimizers import Update, adam, gradient_descent
from qrbm_compile.learn.parameters import as_user_mistake, check_choice, unless_auto
from qrbm_compile.learn.rows import Rows, dense, distinct_rows, input_range, loss_weights
from qrbm_compile.learn.selection import sparse_layers

Auto = Literal["auto"]

CHIP_FAN_IN = 100  # A network whose units have no more inputs than this is chip-sized.
MAX_DEPTH = 32
MAX_EPOCHS = 10**6
_NOISELESS = "exact", "simulator"


class QRBMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A network with one output unit per class, of which the largest wins.

    Args:
        hidden_layer_sizes: The units of each layer before the output layer.
        neuron: "rotation", or "product" for the paper's.
        fan_in: The most inputs that a unit may read. Training chooses which, and leaves the hidden
            units that it does not need without any. A unit's error on a chip grows with its fan-in.
        class_weight: "balanced" makes rare classes count as much as common ones in the loss. A
            dict gives each class's weight.
        loss: "cross_entropy" of softmax(sharpness · outputs), or the paper's "squared_error".
        sharpness: Lower values ask for wider gaps between outputs, which survive more noise.
        solver: "adam", or "gd" for the paper's plain gradient descent.
        learning_rate: "auto" is 0.02, or 0.2 for "gd" on a chip-sized network.
        max_iter: The most epochs. "auto" is 300 / √(batches per epoch).
        batch_size: The most rows in one update.
        tol: The tolerated error: training stops at an epoch whose mean loss is no larger.
            "auto" is 0 when training for hardware, where wider gaps keep helping, and else 0.05.
        for_hardware: Whether hidden layers are read with a device's noise during training.
            "auto" is True for a chip-sized network, whose units have at most 100 inputs.
        backend: Where predictions are computed: "exact", or through circuits compiled for `target`
            (on at most `max_qubits`) and run `shots` times on "simulator", "qvm" or a cirq.Sampler.
        mitigation: As for `run`. The default is that of `tune` once it has run, and else `run`'s.
        random_state: Seeds training and the simulators.
        verbose: Whether to print each epoch's loss.

    Attributes:
        network_: The trained `Network`. Its output k stands for `classes_[k]`.
        input_low_, input_high_: The feature values that become inputs of 0 and of 1.
        feature_range_: The same two as `fit` found them, which `tune` leaves alone.
        loss_curve_: The mean loss of each of the `n_iter_` epochs.
        tuning_curve_, mitigation_: After `tune`, each step's measured loss and their mitigation.
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (),
        neuron: str = "rotation",
        *,
        fan_in: int | None = None,
        class_weight: Literal["balanced"] | dict[Any, float] | None = None,
        loss: str = "cross_entropy",
        sharpness: float = DEFAULT_SHARPNESS,
        solver: str = "adam",
        learning_rate: float | Auto = "auto",
        max_iter: int | Auto = "auto",
        batch_size: int = 256,
        tol: float | Auto = "auto",
        for_hardware: bool | Auto = "auto",
        backend: Any = "exact",
        target: Any = "willow_pink",
        max_qubits: int | None = None,
        shots: int = 1000,
        mitigation: Any = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.neuron = neuron
        self.fan_in = fan_in
        self.class_weight = class_weight
        self.loss = loss
        self.sharpness = sharpness
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.tol = tol
        self.for_hardware = for_hardware
        self.backend = backend
        self.target = target
        self.max_qubits = max_qubits
        self.shots = shots
        self.mitigation = mitigation
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        progress: Callable[[int, int], None] | None = None,
    ) -> Self:
        """Train on any real features. `progress(done, total)` is called after each epoch."""
        self.__dict__.pop("network_", None)  # A fit that fails leaves the classifier unfitted.
        features, y = self._labelled(X, y, reset=True)
        kept, counts = distinct_rows(features, y, sample_weight)
        classes, labels = np.unique(y[kept], return_inverse=True)
        if len(classes) < 2:
            raise QRBMError(f"Training needs two or more classes, but got one class: {classes[0]}.")
        with as_user_mistake():
            weights = loss_weights(y[kept], counts, self.class_weight)
        sizes = self._sizes(features.shape[1], len(classes))
        kind = NEURONS[check_choice(self.neuron, "neuron", NEURONS)]
        loss = self._loss()
        check_choice(self.for_hardware, "for_hardware", ("auto", True, False))
        widest = fan_in = max(sizes[:-1])
        if self.fan_in is not None:
            fan_in = min(widest, check_count(self.fan_in, "fan_in", most=MAX_UNITS))
        chip_sized = fan_in <= CHIP_FAN_IN
        for_hardware = unless_auto(self.for_hardware, chip_sized)
        tol = check_number(unless_auto(self.tol, 0 if for_hardware else 0.05), "tol", least=0)
        batches = ceil(len(labels) / check_count(self.batch_size, "batch_size", most=2**31))
        epochs = unless_auto(self.max_iter, ceil(300 / batches**0.5))
        epochs = check_count(epochs, "max_iter", most=MAX_EPOCHS)

        rng = generator(self._seed())
        low, high = input_range(features[kept])
        inputs = scale_inputs(features, low, high).astype(np.float32)[kept]
        if fan_in < widest:
            layers = sparse_layers(kind, inputs, labels, sizes[1:-1], fan_in, rng)
        else:
            layers = initial_layers(kind, inputs, labels, sizes[1:-1], rng)
        curve = []
        for value in descend(
            layers,
            Rows(inputs, labels, weights),
            loss=loss,
            update=self._update(layers, epochs * batches, chip_sized),
            epochs=epochs,
            batches=batches,
            tolerated_error=tol,
            device_noise=for_hardware,
            rng=rng,
        ):
            curve.append(value)
            if self.verbose:
                print(f"Epoch {len(curve)} of {epochs}: loss {value:.5f}")
            if progress:
                progress(len(curve), len(curve) if value <= tol else epochs)
        if self.learning_rate != "auto" and curve[-1] > curve[0] + 0.1:
            rise = f"Training raised the loss from {curve[0]:.2f} to {curve[-1]:.2f}."
            warnings.warn(f"{rise} Lower learning_rate.", ConvergenceWarning, stacklevel=2)

        self.network_ = Network(map(Units.freeze, layers, pairwise(sizes)), joint=False)
        self.classes_, self.input_low_, self.input_high_ = classes, low, high
        self.feature_range_ = np.array([low, high])
        self.loss_curve_, self.n_iter_ = curve, len(curve)
        self.tuning_curve_: list[float] = []
        self.mitigation_: str | None = None
        return self

    def tune(
        self,
        X: ArrayLike,
        y: ArrayLike,
        backend: Any = None,
        target: Any = None,
        *,
        shots: int | None = None,
        sample_weight: ArrayLike | None = None,
        progress: Callable[[int, int], None] | None = None,
        **options: Any,
    ) -> Self:
        """Go on from the fitted weights, with outputs that are measured on a backend.

        Every step replaces `network_`, `input_low_` and `input_high_`, so an interruption keeps the
        last weights. Take `network_inputs` anew afterwards.

        Args:
            backend, target, shots: By default the classifier's own, with "qvm" for "exact".
            progress: Is called with the shots taken so far and their total, first before any shot.
                By default they are printed.
            **options: For `tuning_steps`: steps, batch_size, learning_rate and mitigation.
        """
        # Importing Cirq takes seconds, which those who only fit and predict are spared.
        from qrbm_compile.learn.tuning import shot_printer, tuning_steps

        check_is_fitted(self)
        features, y = self._labelled(X, y, reset=False)
        if unknown := set(y.tolist()) - set(self.classes_.tolist()):
            raise QRBMError(f"The classifier was not fitted on the class {unknown.pop()!r}.")
        kept, counts = distinct_rows(features, y, sample_weight)
        if backend is None:
            backend = "qvm" if self.backend == "exact" else self.backend
        self._warn_of_clipping(features)
        self.tuning_curve_ = []
        for step in tuning_steps(
            self._compile(self.target if target is None else target),
            features[kept],
            np.searchsorted(self.classes_, y[kept]),
            backend,
            self.shots if shots is None else shots,
            self._seed(),
            input_range=(self.input_low_, self.input_high_),
            loss=self._loss(),
            weights=loss_weights(y[kept], counts, self.class_weight),
            progress=progress or shot_printer(),
            **{"mitigation": self.mitigation, **options},
        ):
            self.network_ = step.network
            self.input_low_, self.input_high_ = step.input_low, step.input_high
            self.mitigation_ = None if backend in _NOISELESS else step.mitigation
            self.tuning_curve_.append(step.loss)
        return self

    def network_inputs(self, X: ArrayLike) -> Floats:
        """The features scaled into [0, 1], as `network_` and its circuits take them."""
        check_is_fitted(self)
        with as_user_mistake():
            features = validate_data(self, dense(X), reset=False)
        self._warn_of_clipping(features)
        return scale_inputs(features, self.input_low_, self.input_high_)

    def network_outputs(self, X: ArrayLike) -> Floats:
        """P(h = 1) of each class's unit, from `backend`. A row's outputs need not sum to 1."""
        inputs = self.network_inputs(X)
        if self.backend == "exact":
            return self.network_.probabilities(inputs)

        from qrbm_compile.runtime import run

        tuned = None if self.backend in _NOISELESS else getattr(self, "mitigation_", None)
        options: dict[str, Any] = {"seed": self._seed(), "mitigation": self.mitigation or tuned}
        program = self._compile(self.target)
        return run(program, inputs, self.backend, self.shots, **options).probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class whose unit has the largest output."""
        winners = self.network_outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """softmax(sharpness · outputs), which the default loss fits to the labels."""
        return softmax(self.network_outputs(X), self.sharpness)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.non_deterministic = True, self.backend != "exact"
        return tags

    def __sklearn_clone__(self) -> Any:
        """Clones share the backend and the target: samplers and connections cannot be copied."""
        clone = copy(self).set_params(backend=None, target=None)
        clone = BaseEstimator.__sklearn_clone__(clone)
        return clone.set_params(backend=self.backend, target=self.target)

    def _warn_of_clipping(self, features: Floats) -> None:
        if problem := clipping_problem(features, *self.feature_range_):
            warnings.warn(problem, stacklevel=3)

    def _compile(self, target: Any) -> Any:
        from qrbm_compile.program import compile

        return compile(self.network_, target=target, max_qubits=self.max_qubits)

    def _labelled(self, X: ArrayLike, y: Any, *, reset: bool) -> tuple[Floats, NDArray[Any]]:
        with as_user_mistake():
            if np.asarray(dense(y)).shape[1:] > (1,):
                raise QRBMError("y takes one label per row. If it is one-hot, pass y.argmax(1).")
            features, y = validate_data(self, dense(X), y, reset=reset, dtype=np.float64)
            check_classification_targets(y)
        return features, y

    def _sizes(self, features: int, classes: int) -> list[int]:
        hidden = np.array(self.hidden_layer_sizes, dtype=object, ndmin=1)
        check_count(len(hidden), "The number of hidden layers", least=0, most=MAX_DEPTH)
        sizes = [check_count(size, "A hidden layer's size", most=MAX_UNITS) for size in hidden]
        sizes = [features, *sizes, classes]
        for shape in pairwise(sizes):
            check_shape(shape, "A layer")
        return sizes

    def _loss(self) -> Loss:
        sharpness = check_number(self.sharpness, "sharpness", least=1e-3, most=1e6)
        losses: dict[str, Loss] = {
            "cross_entropy": partial(cross_entropy, sharpness=sharpness),
            "squared_error": squared_error,
        }
        return losses[check_choice(self.loss, "loss", losses)]

    def _update(self, layers: list[Units], updates: int, chip_sized: bool) -> Update:
        plain = check_choice(self.solver, "solver", ("adam", "gd")) == "gd"
        rate = unless_auto(self.learning_rate, 0.2 if plain and chip_sized else 0.02)
        rate = check_number(rate, "learning_rate", least=1e-12, most=1e3)
        parameters = [array for layer in layers for array in (layer.matrix, layer.vector)]
        if plain:
            # Angles all move at the one rate. Scales can be tiny, so theirs is relative.
            sizes = [size for layer in layers for size in (1, layer.step_sizes()[1] ** 2)]
            return gradient_descent(parameters, [rate * size for size in sizes])
        rates = [rate * size for layer in layers for size in layer.step_sizes()]
        return adam(parameters, rates, updates=updates)

    def _seed(self) -> int | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return self.random_state
