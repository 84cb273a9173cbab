"""The generative model of the unsupervised QRBM: a RotationLayer on a few latent qubits."""

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_inputs
from qrbm_compile.ir.covariance import covariances
from qrbm_compile.ir.layers import Layer, Network, RotationLayer
from qrbm_compile.support.bits import bit_table, spans

MAX_LATENT_UNITS = 12
_BLOCK = 2**20  # Terms held in memory at once.


def check_latent_units(count: int) -> None:
    if count > MAX_LATENT_UNITS:
        raise QRBMError(
            f"A QRBM has at most {MAX_LATENT_UNITS} latent units, not {count:,}, since its "
            "likelihood sums over all their states."
        )


def latent_states(count: int) -> Floats:
    """Every state of this many latent units, as rows of bits."""
    return bit_table(np.arange(2**count), count).astype(np.float64)


@dataclass(frozen=True, repr=False)
class RotationMachine(Network):
    """P(v) = Σ_h P(h) · Π_i (1 ± sin(bias_i + Σ_j weights_ji · h_j)) / 2, with + where v_i is 1.

    The latent bits h are independent, and `prior` has each one's P(1). It is a network of one
    layer, whose joint circuit draws one v in every shot if the prior is its row of inputs.
    """

    prior: tuple[float, ...]

    @classmethod
    def of(cls, decoder: Layer, prior: ArrayLike) -> Self:
        if not isinstance(decoder, RotationLayer):
            raise QRBMError("A QRBM's decoder is a RotationLayer.")
        check_latent_units(latent := decoder.shape[0])
        (chances,) = check_inputs(np.ravel(prior), latent, "The prior").tolist()
        return cls((decoder,), True, tuple(chances))

    @property
    def decoder(self) -> RotationLayer:
        return cast(RotationLayer, self.layers[0])

    def as_machine(self) -> Self:  # type: ignore[override]
        return self

    def check_compiling(self, *, joint: bool, tolerance: object) -> None:
        super().check_compiling(joint=joint, tolerance=tolerance)
        if not joint:
            raise QRBMError("A QRBM's samples are its joint distribution, so joint must be True.")

    def check_circuits(self, circuits: int) -> None:
        """Refuse tiles, each of which would draw latent bits of its own."""
        if circuits > 1:
            raise QRBMError(
                f"A QRBM's samples come from one circuit of {sum(self.sizes)} connected qubits, "
                "and fewer are available. Take a larger target, or the exact backend."
            )

    def log_likelihood(self, v: ArrayLike) -> Floats:
        """log P(v) of each row, exactly. Values between 0 and 1 count as for a BoltzmannMachine."""
        v, (weights, on) = check_inputs(v, self.decoder.shape[1], "v"), self.mixture()
        tiny = np.finfo(float).tiny
        log_weights, log_on, log_off = (np.log(np.maximum(p, tiny)) for p in (weights, on, 1 - on))
        result = np.empty(len(v))
        for rows in spans(len(v), 1 + _BLOCK // len(weights)):
            terms = log_weights + v[rows] @ log_on.T + (1 - v[rows]) @ log_off.T
            peak = terms.max(axis=1)
            result[rows] = peak + np.log(np.exp(terms - peak[:, None]).sum(axis=1))
        return result

    def mixture(self) -> tuple[Floats, Floats]:
        """P(h) for every latent state, and in each of them every unit's P(v_i = 1 | h)."""
        h, prior = latent_states(len(self.prior)), np.array(self.prior)
        on = (1 + np.sin(self.decoder.bias + h @ self.decoder.weights)) / 2
        return np.where(h, prior, 1 - prior).prod(axis=1), on

    def moments(self) -> tuple[Floats]:
        """The exact E[v]. The circuit does not measure h."""
        weights, on = self.mixture()
        return (weights @ on,)

    def covariances(self) -> Floats:
        """The exact covariances between different visible units."""
        return covariances([self.mixture()])

    def draw(self, shots: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        """Perfect draws of v, without a circuit."""
        weights, on = self.mixture()
        states = rng.choice(len(weights), shots, p=weights)
        blocks = (on[states[rows]] for rows in spans(shots, 1 + _BLOCK // on.shape[1]))
        return np.concatenate([rng.random(p.shape) < p for p in blocks]).astype(np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        return RotationMachine, (self.layers, self.joint, self.prior)

    def __repr__(self) -> str:
        return f"RotationMachine({self.decoder})"
