"""The unsupervised QRBM as a scikit-learn transformer.

x ─ encoder ─▶ P(h = 1) ─ decoder ─▶ P(v = 1)        transform, then inverse_transform
                  prior ─ decoder ─▶ v               sample, with one joint circuit
"""

from collections.abc import Callable
from itertools import count
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, RotationLayer, check_inputs
from qrbm_compile.ir.arrays import Floats, check_count, check_number, check_shape, generator
from qrbm_compile.ir.boltzmann import MAX_SAMPLED_BITS
from qrbm_compile.ir.rotation_machine import RotationMachine, check_latent_units
from qrbm_compile.learn.estimator import CircuitEstimator
from qrbm_compile.learn.likelihood import total_updates, train_decoder, train_encoder
from qrbm_compile.learn.parameters import as_user_mistake, unless_auto
from qrbm_compile.learn.rows import dense
from qrbm_compile.model import Model, Recipe


class QRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CircuitEstimator):  # type: ignore[misc]
    """A generative model of rows of bits, made of two RotationLayers. It needs no labels.

    Values between 0 and 1 are the probability of a 1. `sample`, `transform` and `inverse_transform`
    take the options of `run` as keywords, such as `backend`, `budget` and `folder`, and a `target`.

    Args:
        n_components: The latent units, at most 12.
        max_iter: The updates of each layer, on 256 rows each.
        covariance_weight: What a covariance error of 1 costs in training, in nats for each row.
            "auto" is 32 / n_components, as few units lose the most. 0 leaves the likelihood alone.
        pruning: A feature that shares fewer nats with the latent units gets no weights, and so
            costs no two-qubit gates.
        backend, target, shots: Where circuits run, unless a call says otherwise.
        random_state: Seeds training and the simulators.

    Attributes:
        encoder_, decoder_: The two layers.
        prior_: Each latent unit's probability of being 1.
        machine_: The decoder with the prior, which `compile` and `qrbm.sample` take.
        model_: What `save` stores.
        result_: The `Result` or `Samples` of the latest run of circuits, with cost and errors.
    """

    result_: Any

    def __init__(
        self,
        n_components: int = 8,
        *,
        max_iter: int = 2000,
        covariance_weight: float | Literal["auto"] = "auto",
        pruning: float = 0.01,
        backend: Any = "exact",
        target: Any = None,
        shots: int = 1000,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.covariance_weight = covariance_weight
        self.pruning = pruning
        self.backend = backend
        self.target = target
        self.shots = shots
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: object = None, *, progress: Callable[[int, int], None] | None = None
    ) -> Self:
        """Train on the closed form, whatever the backend. It calls `progress(done, total)`."""
        latent = check_count(self.n_components, "n_components", most=2**31)
        check_latent_units(latent)
        updates = check_count(self.max_iter, "max_iter", most=10**7)
        weight = unless_auto(self.covariance_weight, 32 / latent)
        options = {
            "covariance_weight": check_number(weight, "covariance_weight", least=0, most=1e6),
            "pruning": check_number(self.pruning, "pruning", least=0),
        }
        X, rng, done = self._checked(X, reset=True), generator(self._seed()), count(1)
        check_shape((X.shape[1], 2**latent), "The table of features and latent states")

        def tick() -> None:
            if progress:
                progress(next(done), total_updates(updates))

        machine = train_decoder(X, latent, rng, tick, updates=updates, **options)
        encoder = train_encoder(X, machine, rng, tick, updates=updates)
        network = Network([encoder, machine.decoder], joint=False)
        recipe = Recipe(columns=getattr(self, "feature_names_in_", None))
        self.model_ = Model(network, recipe, prior=np.array(machine.prior))
        self.n_iter_ = updates
        return self

    @classmethod
    def from_model(cls, model: Model, **parameters: Any) -> Self:
        """The fitted QRBM in a model that `load` gave. It takes rows from `model.inputs`."""
        if getattr(model, "prior", None) is None:
            raise QRBMError("from_model takes the Model of a QRBM, as load() gives it.")
        fitted = cls(model.sizes[1], **parameters)
        fitted.model_, fitted.n_features_in_ = (
            Model(model.network, prior=model.prior),
            model.sizes[0],
        )
        return fitted

    def transform(self, X: ArrayLike, **options: Any) -> Floats:
        """Encode: each latent unit's probability of being 1, as (rows, n_components)."""
        X = self._checked(X, reset=False)
        return self._outputs(self.encoder_, X, options)

    def inverse_transform(self, H: ArrayLike, **options: Any) -> Floats:
        """Decode: each feature's probability of being 1, given those of the latent units."""
        return self._outputs(self.decoder_, check_inputs(H, len(self.prior_), "H"), options)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The exact log-likelihood of each row, in nats."""
        X = self._checked(X, reset=False)
        return self.machine_.log_likelihood(X)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log-likelihood, by which scikit-learn's searches compare models."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, **options: Any) -> NDArray[np.uint8]:
        """Draw (n_samples, features) zeros and ones. On a backend, each row is one shot."""
        if "shots" in options:
            raise QRBMError("Each sample is one shot, so give n_samples and not shots.")
        machine, options = self.machine_, self._options(options)
        check_count(n_samples, "n_samples", most=MAX_SAMPLED_BITS // sum(machine.sizes))
        if _needs_no_run(options):
            return machine.draw(n_samples, generator(options["seed"]))

        from qrbm_compile.program import compile
        from qrbm_compile.runtime import sample

        program = compile(machine, options.pop("target"))
        self.result_ = samples = sample(program, shots=n_samples, **options)
        return samples.visible

    @property
    def machine_(self) -> RotationMachine:
        check_is_fitted(self)
        return cast(RotationMachine, self.model_.as_machine())

    @property
    def encoder_(self) -> RotationLayer:
        check_is_fitted(self)
        return cast(RotationLayer, self.model_.network.layers[0])

    @property
    def decoder_(self) -> RotationLayer:
        return self.machine_.decoder

    @property
    def prior_(self) -> Floats:
        return np.array(self.machine_.prior)

    @property
    def _n_features_out(self) -> int:
        return len(self.prior_)

    def _outputs(self, layer: RotationLayer, X: Floats, options: dict[str, Any]) -> Floats:
        options = self._options({"shots": self.shots} | options)
        if options["shots"] == "auto":
            raise QRBMError('shots="auto" is for classifiers. Give a QRBM a number.')
        if _needs_no_run(options):
            return layer.probabilities(X)

        from qrbm_compile.program import compile
        from qrbm_compile.runtime import run

        program = compile(Network([layer], joint=False), options.pop("target"))
        self.result_ = result = run(program, X, **options)
        return result.probabilities

    def _options(self, given: dict[str, Any]) -> dict[str, Any]:
        """A call's options over the estimator's. A Qiskit backend is its own target."""
        options = {"backend": self.backend, "target": self.target, "seed": self._seed()} | given
        if options["target"] is None:
            own = hasattr(options["backend"], "coupling_map")
            options["target"] = options["backend"] if own else "willow_pink"
        return options

    def _checked(self, X: ArrayLike, *, reset: bool) -> Floats:
        if not reset:
            check_is_fitted(self)
        with as_user_mistake():
            X = validate_data(self, dense(X), reset=reset, dtype=np.float64)
        return check_inputs(X, self.n_features_in_, "X")


def _needs_no_run(options: dict[str, Any]) -> bool:
    """Any further option goes to the runtime, which refuses those that it does not know."""
    return options["backend"] == "exact" and options.keys() <= {
        "backend",
        "target",
        "shots",
        "seed",
    }
