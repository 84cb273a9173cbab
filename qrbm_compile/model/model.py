"""A trained model with all that it needs to classify users' data.

rows ─ recipe ─▶ features ─ input_low, input_high ─▶ inputs ─ network ─▶ outputs ─▶ classes
"""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import (
    Floats,
    check_count,
    check_inputs,
    check_rows,
    scale_inputs,
    vector,
)
from qrbm_compile.ir.boltzmann import BoltzmannMachine
from qrbm_compile.ir.layers import Layer, Network
from qrbm_compile.model.spectra import band_energies, spectral_magnitudes
from qrbm_compile.support.words import listing

Features = Literal["bands", "spectrum", "none"]

MAX_WINDOW = 2**24

_HINTS = {
    "str": " A model file is opened by load().",
    "QRBMClassifier": " It has not been fitted.",
    "BernoulliRBM": " Convert it with BoltzmannMachine.from_sklearn().",
    "Pipeline": " Its classifier is its last step, pipeline[-1].",
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How the training data was read and turned into features, so that new data can follow.

    Attributes:
        features: Band energies, spectral magnitudes, or the rows as they are.
        bands: The number of band energies, if those are the features.
        window: The samples in a row, if rows are signals.
        cut: Whether longer rows are cut into windows. Recordings always are.
        channel: The column or variable that was taken from each recording.
        columns: The names of a row's values, if they had names.
    """

    features: Features = "none"
    bands: int | None = None
    window: int | None = None
    cut: bool = False
    channel: str | None = None
    columns: tuple[str, ...] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.features not in get_args(Features):
            raise QRBMError(f"features must be bands, spectrum or none, not {self.features!r}.")
        if self.features != "none" or self.window is not None:
            vars(self)["window"] = check_count(self.window, "window", most=MAX_WINDOW)
        if self.features == "bands":
            vars(self)["bands"] = check_count(self.bands, "bands", most=MAX_WINDOW)
        elif self.bands is not None:
            raise QRBMError(f"A number of bands does not go with the features {self.features!r}.")
        if self.channel is not None:
            vars(self)["channel"] = str(self.channel)
        if self.columns is not None:
            vars(self)["columns"] = _names(self.columns, "columns")

    def extract(self, rows: Floats) -> Floats:
        """The features of each row."""
        if self.bands is not None:
            return band_energies(rows, self.bands)
        return spectral_magnitudes(rows) if self.features == "spectrum" else rows


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A network or Boltzmann machine, with the way into it and the names of its outputs.

    Attributes:
        network: What `compile` takes.
        recipe: How rows of data become features.
        input_low, input_high: The feature values that become the inputs 0 and 1. Without them,
            features must lie in [0, 1] already.
        classes: A name for each output, if the network is a classifier.
    """

    network: Network | BoltzmannMachine
    recipe: Recipe = field(default_factory=Recipe)
    input_low: Floats | None = None
    input_high: Floats | None = None
    classes: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.network, Network | BoltzmannMachine):
            raise QRBMError("A Model takes a Network or a BoltzmannMachine.")
        self._check_recipe()
        if self.input_low is not None or self.input_high is not None:
            low, high = (
                vector(getattr(self, name), name, self.sizes[0], "visible")
                for name in ("input_low", "input_high")
            )
            if not (low < high).all():
                raise QRBMError("input_high must lie above input_low.")
            vars(self).update(input_low=low, input_high=high)
        if self.classes is not None:
            classes = vars(self)["classes"] = _names(self.classes, "classes")
            if len(classes) != self.sizes[-1]:
                raise QRBMError(f"There are {len(classes)} classes for {self.sizes[-1]} outputs.")

    def _check_recipe(self) -> None:
        features, columns = self.recipe.bands or self.width, self.recipe.columns
        if features != self.sizes[0]:
            raise QRBMError(f"The recipe gives {features} features for {self.sizes[0]} inputs.")
        if columns is not None and len(columns) != self.width:
            raise QRBMError(f"The recipe names {len(columns)} columns for rows of {self.width}.")

    @classmethod
    def of(cls, source: Any) -> "Model":
        """The model for a layer, Network, BoltzmannMachine, fitted QRBMClassifier or Model."""
        if isinstance(source, Model):
            return source
        if isinstance(source, Layer):
            return cls(Network([source]))
        if isinstance(source, Network | BoltzmannMachine):
            return cls(source)
        if not hasattr(source, "network_"):
            name = type(source).__name__
            hint = _HINTS.get("str" if isinstance(source, PathLike) else name, "")
            raise QRBMError(
                f"Expected a layer, Network or BoltzmannMachine, not this {name}.{hint}"
            )
        recipe = Recipe(columns=getattr(source, "feature_names_in_", None))
        return cls(source.network_, recipe, source.input_low_, source.input_high_, source.classes_)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs (or visible units), then each layer's number of units."""
        return self.network.sizes if isinstance(self.network, Network) else self.network.shape

    @property
    def width(self) -> int:
        """The number of values in a row of data."""
        return self.recipe.window or self.sizes[0]

    def column_order(self, names: tuple[str, ...] | None, source: str) -> list[int] | slice:
        """Where the model's columns stand among `names`; by position if either side has none."""
        if names is None or self.recipe.columns is None or names == self.recipe.columns:
            return slice(None)
        key = str if set(self.recipe.columns) <= set(names) else str.casefold
        places = {key(name): place for place, name in enumerate(names)}
        if missing := [name for name in self.recipe.columns if key(name) not in places]:
            raise QRBMError(f"{source} lacks columns that the model needs: {listing(missing)}.")
        return [places[key(name)] for name in self.recipe.columns]

    def inputs(self, rows: ArrayLike) -> Floats:
        """The network's inputs, in [0, 1], for rows like those that the model was trained on."""
        names: Any = getattr(rows, "columns", None)
        if names is not None and all(isinstance(name, str) for name in names):  # A DataFrame.
            rows = np.asarray(rows)[:, self.column_order(tuple(names), "The table")]
        features = self.recipe.extract(check_rows(rows, self.width, "rows"))
        if self.input_low is None or self.input_high is None:
            return check_inputs(features, self.sizes[0])
        return scale_inputs(features, self.input_low, self.input_high)

    def probabilities(self, rows: ArrayLike) -> Floats:
        """The network's exact outputs for rows of data."""
        if isinstance(self.network, BoltzmannMachine):
            raise QRBMError("A Boltzmann machine takes no inputs. Draw samples from it instead.")
        return self.network.probabilities(self.inputs(rows))

    def predict(self, rows: ArrayLike) -> NDArray[np.str_]:
        """The class of each row of data, by exact evaluation."""
        return self.winners(self.probabilities(rows))

    def winners(self, probabilities: Floats) -> NDArray[np.str_]:
        """The name of the class with the largest output in each row: always text, even "0"."""
        names = self.classes or tuple(map(str, range(self.sizes[-1])))
        return np.asarray(np.array(names)[probabilities.argmax(axis=1)])

    def __repr__(self) -> str:
        return f"Model({self.network}, features={self.recipe.features!r}, classes={self.classes})"


def layers_of(network: Network | BoltzmannMachine) -> tuple[Layer | BoltzmannMachine, ...]:
    """A network's layers. A Boltzmann machine is its own one layer."""
    return network.layers if isinstance(network, Network) else (network,)


def bare_network(source: Any) -> Network | BoltzmannMachine:
    """What circuits compute. A model's scaling is no part of that, and must not be lost unseen."""
    model = Model.of(source)
    if isinstance(model.network, Network) and (
        model.input_low is not None or model.recipe.features != "none"
    ):
        network, inputs = (
            ("network", "inputs") if model is source else ("network_", "network_inputs")
        )
        raise QRBMError(
            f"This {type(source).__name__} transforms its data, and circuits do not. Give its "
            f".{network}, and take the circuits' inputs from its .{inputs}(rows)."
        )
    return model.network


def _names(values: Any, what: str) -> tuple[str, ...]:
    names = tuple(map(str, values)) if np.ndim(values) == 1 else ()
    if not names or len(set(names)) < len(names):
        raise QRBMError(f"{what} must be a list of different names.")
    return names
