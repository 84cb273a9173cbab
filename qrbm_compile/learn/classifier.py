"""A QRBM network as a scikit-learn classifier."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import ceil
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import scale_inputs
from qrbm_compile.ir.arrays import (
    MAX_UNITS,
    Floats,
    check_count,
    check_number,
    check_shape,
    generator,
)
from qrbm_compile.learn.descent import Loss
from qrbm_compile.learn.estimator import CircuitEstimator
from qrbm_compile.learn.losses import (
    DEFAULT_SHARPNESS,
    DEFAULT_SHOTS,
    cross_entropy,
    few_shot_loss,
    softmax,
    squared_error,
)
from qrbm_compile.learn.neurons import NEURONS
from qrbm_compile.learn.parameters import as_user_mistake, check_choice, unless_auto
from qrbm_compile.learn.rows import Rows, dense, distinct_rows, loss_weights
from qrbm_compile.learn.training import Settings, Trainer
from qrbm_compile.model import Model, unusable_note
from qrbm_compile.model.ranges import training_range

Auto = Literal["auto"]

CHIP_FAN_IN = 100  # A network whose units have no more inputs than this is chip-sized.
MAX_DEPTH = 32
MAX_EPOCHS = 10**6
_NOISELESS = "exact", "simulator"
_TUNING_SHOTS = 1000  # In place of shots="auto".


def _of_model(name: str) -> Any:
    return property(lambda classifier: getattr(classifier.model_, name))


class QRBMClassifier(ClassifierMixin, CircuitEstimator):  # type: ignore[misc]
    """A network with one output unit per class, of which the largest wins.

    Args:
        hidden_layer_sizes: The units of each layer before the output layer.
        neuron: "rotation", or "product" for the paper's.
        fan_in: The most inputs that a unit may read. Training chooses which, and leaves the hidden
            units that it does not need without any. A unit's error on a chip grows with its fan-in.
        training_shots: The shots for each unit that training prepares the network for. Fewer give
            wider gaps between outputs, and so cheaper runs, at some cost in exact accuracy.
        class_weight: "balanced" makes rare classes count as much as common ones in the loss. A
            dict gives each class's weight.
        loss: "cross_entropy" of softmax(sharpness · outputs), or the paper's "squared_error".
        sharpness: The scale of the cross-entropy, and of `predict_proba`.
        solver: "adam", or "gd" for the paper's plain gradient descent.
        learning_rate: "auto" is 0.03. For "gd" it is 0.2 if the network is chip-sized, else 0.02.
        max_iter: The most epochs. "auto" depends on the number of rows, and is at most 1,400.
        batch_size: The most rows in one update.
        tol: The tolerated error: training stops at an epoch whose mean loss is no larger.
            "auto" is 0 for hardware, where wider gaps keep helping. Otherwise it is 0.005, or 0.05
            with over twice as many features as rows.
        for_hardware: Whether to train for `training_shots`, and to learn the input scaling. "auto"
            is True for a chip-sized network (no unit has over 100 inputs) with the default loss.
        backend: Where predictions are computed: "exact", or through circuits compiled for `target`
            (on at most `max_qubits`) and run `shots` times on "simulator", "qvm" or a cirq.Sampler.
        shots, budget: As for `run`. Each prediction is one run, with a budget of its own.
        mitigation: As for `run`. The default is that of `tune` once it has run, and else `run`'s.
        random_state: Seeds training and the simulators.
        verbose: Whether to print each epoch's loss.

    Attributes:
        model_: The fitted `Model`. Its output k stands for `classes_[k]`.
        network_, input_low_, input_high_, feature_range_, mitigation_: Those of `model_`.
        loss_curve_: The mean loss of each of the `n_iter_` epochs.
        tuning_curve_: The measured loss of each step of `tune`.
    """

    network_ = _of_model("network")
    input_low_ = _of_model("input_low")
    input_high_ = _of_model("input_high")
    feature_range_ = _of_model("feature_range")
    mitigation_ = _of_model("mitigation")

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (),
        neuron: str = "rotation",
        *,
        fan_in: int | None = None,
        training_shots: int = DEFAULT_SHOTS,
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
        shots: int | Auto = 1000,
        budget: float | None = None,
        mitigation: Any = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.neuron = neuron
        self.fan_in = fan_in
        self.training_shots = training_shots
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
        self.budget = budget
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
        self.__dict__.pop("model_", None)  # A fit that fails leaves the classifier unfitted.
        features, y = self._labelled(X, y, reset=True)
        kept, counts = distinct_rows(features, y, sample_weight)
        classes, labels = np.unique(y[kept], return_inverse=True)
        if len(classes) < 2:
            raise QRBMError(f"Training needs two or more classes, but got one class: {classes[0]}.")
        with as_user_mistake():
            weights = loss_weights(y[kept], counts, self.class_weight)
        sizes = self._sizes(features.shape[1], len(classes))
        kind = NEURONS[check_choice(self.neuron, "neuron", NEURONS)]
        fan_in = max(sizes[:-1])
        if self.fan_in is not None:
            fan_in = min(fan_in, check_count(self.fan_in, "fan_in", most=MAX_UNITS))
        features = features[kept]
        low, high = training_range(features)
        rows = Rows(scale_inputs(features, low, high).astype(np.float32), labels, weights)
        settings = self._settings(rows, chip_sized=fan_in <= CHIP_FAN_IN)

        trainer, curve = Trainer(kind, sizes, fan_in, rows, settings, generator(self._seed())), []
        for value in trainer.epochs():
            curve.append(value)
            if self.verbose:
                print(f"Epoch {len(curve)} of {settings.epochs}: loss {value:.5f}")
            if progress:
                progress(len(curve), settings.epochs)
        if progress and len(curve) < settings.epochs:
            progress(len(curve), len(curve))
        if self.learning_rate != "auto" and curve[-1] > curve[0] + 0.1:
            rise = f"Training raised the loss from {curve[0]:.2f} to {curve[-1]:.2f}."
            warnings.warn(f"{rise} Lower learning_rate.", ConvergenceWarning, stacklevel=2)

        low, high = trainer.scaling.input_range(low, high)
        self.model_ = Model.trained_on(
            features, trainer.network(), input_low=low, input_high=high, classes=classes
        )
        self.classes_, self.loss_curve_, self.n_iter_ = classes, curve, len(curve)
        self.tuning_curve_: list[float] = []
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

        Every step replaces `model_`, so an interruption keeps the last weights. The input scaling
        moves too, so take `network_inputs` anew afterwards.

        Args:
            backend, target, shots: By default the classifier's own, with "qvm" for "exact" and
                1,000 shots for "auto".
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
        self._warn_of_unusable(features)
        self.tuning_curve_ = []
        for step in tuning_steps(
            self._compile(self.target if target is None else target),
            features[kept],
            np.searchsorted(self.classes_, y[kept]),
            backend,
            unless_auto(self.shots if shots is None else shots, _TUNING_SHOTS),
            self._seed(),
            input_range=(self.input_low_, self.input_high_),
            loss=self._loss(for_hardware=False),  # Measured outputs bring their own shot noise.
            weights=loss_weights(y[kept], counts, self.class_weight),
            progress=progress or shot_printer(),
            **{"mitigation": self.mitigation, **options},
        ):
            self.model_ = replace(
                self.model_,
                network=step.network,
                input_low=step.input_low,
                input_high=step.input_high,
                mitigation=None if backend in _NOISELESS else step.mitigation,
            )
            self.tuning_curve_.append(step.loss)
        return self

    def network_inputs(self, X: ArrayLike) -> Floats:
        """The features scaled into [0, 1], as `network_` and its circuits take them."""
        check_is_fitted(self)
        with as_user_mistake():
            features = validate_data(self, dense(X), reset=False)
        self._warn_of_unusable(features)
        return self.model_.inputs(features, allow_clipping=True)

    def network_outputs(self, X: ArrayLike) -> Floats:
        """P(h = 1) of each class's unit, from `backend`. A row's outputs need not sum to 1."""
        inputs = self.network_inputs(X)
        if self.backend == "exact":
            return self.model_.network.as_network().probabilities(inputs)

        from qrbm_compile.runtime import run

        tuned = None if self.backend in _NOISELESS else self.mitigation_
        options: dict[str, Any] = {"seed": self._seed(), "mitigation": self.mitigation or tuned}
        if self.budget is not None:
            options["budget"] = self.budget
        program = self._compile(self.target)
        return run(program, inputs, self.backend, self.shots, **options).probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class whose unit has the largest output."""
        winners = self.network_outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """softmax(sharpness · outputs), which the default loss fits to the labels."""
        return softmax(self.network_outputs(X), self.sharpness)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.non_deterministic = True, self.backend != "exact"
        return tags

    def _warn_of_unusable(self, features: Floats) -> None:
        if (unusable := self.model_.unusable(features)).any():
            warnings.warn(unusable_note(unusable), stacklevel=3)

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

    def _settings(self, rows: Rows, *, chip_sized: bool) -> Settings:
        """The options of training, checked, and with a value for each "auto"."""
        check_choice(self.for_hardware, "for_hardware", ("auto", True, False))
        for_hardware = unless_auto(self.for_hardware, chip_sized and self.loss != "squared_error")
        rate = 0.03
        if check_choice(self.solver, "solver", ("adam", "gd")) == "gd":
            rate = 0.2 if chip_sized else 0.02
        batches = ceil(len(rows.labels) / check_count(self.batch_size, "batch_size", most=2**31))
        if rows.are_few:  # Long training would learn them by heart.
            epochs, tol = 200 / batches**0.5, 0.05
        elif for_hardware:
            epochs, tol = 1400 / batches**0.75, 0.0
        else:
            epochs, tol = 300 / batches**0.5, 0.005
        rate = unless_auto(self.learning_rate, rate)
        epochs = unless_auto(self.max_iter, ceil(epochs))
        tol = unless_auto(self.tol, 0 if for_hardware else tol)
        return Settings(
            loss=self._loss(for_hardware=for_hardware),
            solver=self.solver,
            learning_rate=check_number(rate, "learning_rate", least=1e-12, most=1e3),
            epochs=check_count(epochs, "max_iter", most=MAX_EPOCHS),
            batches=batches,
            tolerated_error=check_number(tol, "tol", least=0),
            shots=self.training_shots if for_hardware else None,
        )

    def _loss(self, *, for_hardware: bool) -> Loss:
        sharpness = check_number(self.sharpness, "sharpness", least=1e-3, most=1e6)
        shots = check_count(self.training_shots, "training_shots", most=10**9)
        if check_choice(self.loss, "loss", ("cross_entropy", "squared_error")) == "squared_error":
            return squared_error
        if for_hardware:
            return partial(few_shot_loss, shots=shots, sharpness=sharpness)
        return partial(cross_entropy, sharpness=sharpness)
