"""A trained model with all that it needs to classify users' data.

rows ─ recipe ─▶ features ─ input_low, input_high ─▶ inputs ─ network ─▶ outputs ─▶ classes
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Layer, Network
from qrbm_compile.ir.arrays import (
    Floats,
    Mask,
    check_inputs,
    check_rows,
    matrix,
    scale_inputs,
    vector,
)
from qrbm_compile.ir.kinds import refuse_overrides
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.model import ranges
from qrbm_compile.model.encoding import mostly
from qrbm_compile.model.estimators import classifier_and_recipe
from qrbm_compile.model.recipe import Recipe, distinct
from qrbm_compile.support.words import counted, listing

Label = str | int | float | bool

UNUSABLE = "constant, mostly gaps or far outside the range seen in training"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A network or Boltzmann machine, with the way into it and the names of its outputs.

    Attributes:
        network: What `compile` takes.
        recipe: How rows of data become features.
        input_low, input_high: The feature values that become the inputs 0 and 1. Without them,
            features must lie in [0, 1] already.
        classes: The label of each output, if the network is a classifier.
        mitigation: The one that tuning on a device used. The tuned weights suit no other.
        feature_range: The low and the high end of each feature in training, as two rows. New data
            is checked against it. The default is `input_low` and `input_high`.
        constant_rows: Whether rows that repeat one value were an ordinary part of training.
        prior: Each latent unit's P(1), if the network is the encoder and decoder of a QRBM.
    """

    network: Network | BoltzmannMachine
    recipe: Recipe = field(default_factory=Recipe)
    input_low: Floats | None = None
    input_high: Floats | None = None
    classes: tuple[Label, ...] | None = None
    mitigation: str | None = None
    feature_range: Floats | None = None
    constant_rows: bool = False
    prior: Floats | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.network, Network | BoltzmannMachine):
            raise QRBMError("A Model takes a Network or a BoltzmannMachine.")
        refuse_overrides(self.network)
        self._check_recipe()
        if self.prior is not None:
            if len(self.sizes) != 3 or self.sizes[0] != self.sizes[2]:
                raise QRBMError("A prior goes with a network of an encoder and a decoder.")
            vars(self)["prior"] = vector(self.prior, "prior", self.sizes[1], "latent unit")
            self.as_machine()
        if self.input_low is not None or self.input_high is not None:
            low, high = (
                vector(getattr(self, name), name, self.sizes[0], "visible unit")
                for name in ("input_low", "input_high")
            )
            if not (low < high).all():
                raise QRBMError("input_high must lie above input_low.")
            seen = [low, high] if self.feature_range is None else self.feature_range
            if (seen := matrix(seen, "feature_range")).shape != (2, len(low)):
                raise QRBMError(f"feature_range must have shape (2, {len(low)}), not {seen.shape}.")
            vars(self).update(input_low=low, input_high=high, feature_range=seen)
        if self.classes is not None:
            classes = vars(self)["classes"] = distinct(self.classes, "classes")
            if len(classes) != self.sizes[-1]:
                raise QRBMError(f"There are {len(classes)} classes for {self.sizes[-1]} outputs.")

    def _check_recipe(self) -> None:
        columns, encoding = self.recipe.columns, self.recipe.encoding
        features = len(encoding.column_of_feature) if encoding else self.recipe.bands or self.width
        if features != self.sizes[0]:
            raise QRBMError(f"The recipe gives {features} features for {self.sizes[0]} inputs.")
        if columns is not None and len(columns) != self.width:
            raise QRBMError(f"The recipe names {len(columns)} columns for rows of {self.width}.")

    @classmethod
    def trained_on(
        cls, features: Floats, network: Network | BoltzmannMachine, **attributes: Any
    ) -> Model:
        """A model that remembers its training features well enough to tell `unusable` rows.

        `attributes` are any others. `input_low` and `input_high` default to the features' range.
        """
        seen = ranges.training_range(features)
        attributes = {"input_low": seen[0], "input_high": seen[1]} | attributes
        ordinary = ranges.constant(features).mean() > 0.005  # Fewer are faults in the data.
        return cls(network, feature_range=seen, constant_rows=bool(ordinary), **attributes)

    @classmethod
    def of(cls, source: Any) -> Model:
        """The model for a layer, Network, BoltzmannMachine, or fitted classifier or pipeline."""
        if isinstance(source, Model):
            return source
        if isinstance(source, Layer):
            return cls(Network([source]))
        if isinstance(source, Network | BoltzmannMachine):
            return cls(source)
        fitted, recipe = classifier_and_recipe(source)
        model: Model = fitted.model_
        return replace(model, recipe=recipe)

    def as_machine(self) -> BoltzmannMachine | RotationMachine:
        """What draws this model's samples. A classifier refuses."""
        if self.prior is None:
            return self.network.as_machine()
        return RotationMachine.of(self.network.as_network().layers[-1], self.prior)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs (or visible units), then each layer's number of units."""
        return self.network.sizes

    @property
    def width(self) -> int:
        """The number of values in a row of data."""
        encoding = self.recipe.encoding
        return len(encoding.categories) if encoding else self.recipe.window or self.sizes[0]

    def arrange(self, rows: Any, names: tuple[str, ...] | None, source: str) -> Any:
        """The model's columns of `rows`, by their `names`; by position if either side has none."""
        if names and (columns := self.recipe.columns) and names != columns:
            key = str if set(columns) <= set(names) else str.casefold
            places = {key(name): place for place, name in enumerate(names)}
            if missing := [name for name in columns if key(name) not in places]:
                raise QRBMError(f"{source} lacks columns that the model needs: {listing(missing)}.")
            return rows[:, [places[key(name)] for name in columns]]
        if rows.shape[1] != self.width:
            wanted = "windows of {} samples" if self.recipe.window else "rows of {}"
            raise QRBMError(
                f"{source} has rows of {counted(rows.shape[1], 'value')}, but the model takes "
                f"{wanted.format(self.width)}. In a file, --label and --ignore set columns aside."
            )
        return rows

    def unusable(self, rows: ArrayLike) -> Mask:
        """Which rows the model cannot judge: constant, mostly gaps, or far outside its range."""
        return self._judged(rows)[1]

    def inputs(self, rows: ArrayLike, *, allow_clipping: bool = False) -> Floats:
        """The network's inputs, in [0, 1], for rows like those that the model was trained on.

        `unusable` rows are refused, unless `allow_clipping` is set.
        """
        features, unusable = self._judged(rows)
        if unusable.any() and not allow_clipping:
            raise QRBMError(
                f"{unusable_note(unusable)} Leave out the rows that Model.unusable marks or, to "
                "go on, pass --allow-clipping (allow_clipping=True)."
            )
        if self.input_low is None or self.input_high is None:
            return check_inputs(features, self.sizes[0])
        return scale_inputs(features, self.input_low, self.input_high)

    def _judged(self, rows: Any) -> tuple[Floats, Mask]:
        """The features of these rows, and which of them are unusable."""
        names: Any = getattr(rows, "columns", None)
        if names is not None and all(isinstance(name, str) for name in names):  # A DataFrame.
            rows = self.arrange(np.asarray(rows), tuple(names), "The table")
        if encoding := self.recipe.encoding:
            features, unknown = encoding.encode(rows)
            measured = features[:, encoding.holds_numbers[encoding.column_of_feature]]
            return features, mostly(unknown) | self._unlike_training(measured, features)
        rows = check_rows(rows, self.width, "rows")
        features = self.recipe.extract(rows)
        return features, self._unlike_training(rows, features)

    def _unlike_training(self, measured: Floats, features: Floats) -> Mask:
        if self.feature_range is None:
            return np.zeros(len(features), dtype=bool)
        low, high = self.feature_range
        dead = ranges.constant(measured)
        by_chance = not self.recipe.window and ranges.constant_by_chance(low, high)
        if self.constant_rows or by_chance or self.recipe.categories:
            dead[dead] = ranges.outside(features[dead], low, high).any(axis=1)
        return dead | ranges.far_from_range(features, low, high)

    def probabilities(self, rows: ArrayLike, *, allow_clipping: bool = False) -> Floats:
        """The network's exact outputs for rows of data."""
        network = self.network.as_network()
        return network.probabilities(self.inputs(rows, allow_clipping=allow_clipping))

    def predict(self, rows: ArrayLike, *, allow_clipping: bool = False) -> NDArray[Any]:
        """The class of each row of data, by exact evaluation."""
        return self.winners(self.probabilities(rows, allow_clipping=allow_clipping))

    def winners(self, probabilities: Floats) -> NDArray[Any]:
        """The class with the largest output in each row. Without classes, "0", "1" and so on."""
        labels = self.classes or tuple(map(str, range(self.sizes[-1])))
        return np.asarray(np.array(labels)[probabilities.argmax(axis=1)])

    def __repr__(self) -> str:
        return f"Model({self.network}, features={self.recipe.features!r}, classes={self.classes})"


def unusable_note(unusable: Mask) -> str:
    """A message that names the rows which `Model.unusable` marks."""
    numbers = listing(np.flatnonzero(unusable) + 1, quote=False)
    return (
        f"The model cannot judge {unusable.sum():,} of {counted(len(unusable), 'row')} (counting "
        f"from 1: {numbers}). Each is {UNUSABLE}. Is a sensor dead, or the data in other units?"
    )


def bare_network(source: Any) -> Network | BoltzmannMachine:
    """What circuits compute. A model's scaling is no part of that, and must not be lost unseen."""
    model = Model.of(source)
    transforms = model.input_low is not None or model.recipe.features != "none"
    if transforms and model.network.input_width:
        network, inputs = "model.network", "model.inputs(rows)"
        if hasattr(source, "network_"):
            network, inputs = "its .network_", "its .network_inputs(rows)"
        elif source is not model:
            network += ", with model = Model.of(pipeline)"
        raise QRBMError(
            f"This {type(source).__name__} transforms its data, and circuits do not. "
            f"Give {network}, and take the circuits' inputs from {inputs}."
        )
    return model.network
