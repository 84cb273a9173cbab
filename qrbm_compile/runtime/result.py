"""What a run gives back. This needs no Cirq, so that exact evaluation starts quickly."""

import html
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile import __version__
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_count
from qrbm_compile.ir.layers import Network
from qrbm_compile.support.files import PathLike, atomic

FORMAT_VERSION = 1
MAX_KEPT_BITS = 2**32  # 512 MB of raw samples.
_SHOWN = 10  # Rows and columns in a notebook.


@dataclass(frozen=True, eq=False, repr=False)
class LayerResult:
    """One layer's outputs, each of shape (rows, outputs)."""

    probabilities: Floats
    stderr: Floats  # From shots alone, earlier layers' included. Device noise also adds a bias.
    raw: Floats  # Before this layer's mitigation.
    packed: (
        NDArray[np.uint8] | None
    )  # (rows, factors, outputs, bytes): the shots, by `numpy.packbits`.

    @staticmethod
    def joined(parts: Sequence["LayerResult"]) -> "LayerResult":
        """The rows of all parts, one part after another."""
        packed = [part.packed for part in parts if part.packed is not None]
        return LayerResult(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.stderr for part in parts]),
            np.concatenate([part.raw for part in parts]),
            np.concatenate(packed) if packed else None,
        )


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outputs of a network. `probabilities`, `stderr` and `raw` are those of its last layer."""

    layers: tuple[LayerResult, ...]
    shots: int  # Per row and tile; 0 if the outputs are exact.
    mitigation: str
    provenance: Mapping[str, object]

    @staticmethod
    def exact(network: Network, X: Floats) -> "Result":
        """The closed form of each layer."""
        layers = []
        for layer in network.layers:
            X = layer.probabilities(X)
            layers.append(LayerResult(X, np.zeros_like(X), X, None))
        return Result(tuple(layers), 0, "none", origin("exact", None, None))

    @property
    def probabilities(self) -> Floats:
        return self.layers[-1].probabilities

    @property
    def stderr(self) -> Floats:
        return self.layers[-1].stderr

    @property
    def raw(self) -> Floats:
        return self.layers[-1].raw

    def samples(self, layer: int = -1, *, factor: int = 0) -> NDArray[np.bool_]:
        """A layer's bits as measured, of shape (rows, shots, outputs).

        Only units of one tile were measured together. Where the visibles are split, each `factor`
        of the outputs has its own samples.
        """
        count = len(self.layers)
        packed = self.layers[check_count(layer, "layer", least=-count, most=count - 1)].packed
        if packed is None:
            why = (
                f"over {MAX_KEPT_BITS:,} bits. Run fewer rows at a time" if self.shots else "exact"
            )
            raise QRBMError(f"This run kept no samples, since it was {why}.")
        own = packed[:, check_count(factor, "factor", least=0, most=packed.shape[1] - 1)]
        return np.unpackbits(own, axis=-1, count=self.shots).view(np.bool_).transpose(0, 2, 1)

    def save(self, path: PathLike, *, overwrite: bool = False, **extra: ArrayLike) -> None:
        """Write everything, and any `extra` arrays, to an .npz file that `numpy.load` reads."""
        arrays = {name: getattr(self, name) for name in ("probabilities", "stderr", "raw")}
        for number, layer in enumerate(self.layers, start=1):
            arrays |= {f"layer{number}_{k}": v for k, v in vars(layer).items() if v is not None}
        arrays |= {"shots": self.shots, "mitigation": self.mitigation, **extra}
        save_arrays(path, arrays, self.provenance, overwrite=overwrite)

    def __repr__(self) -> str:
        rows, outputs = self.probabilities.shape
        how = f", {self.shots:,} shots, mitigation {self.mitigation}" if self.shots else ""
        return f"Result({rows:,} rows × {outputs:,} outputs, {self.provenance['backend']}{how})"

    def _repr_html_(self) -> str:
        values, errors = self.probabilities[:_SHOWN, :_SHOWN], self.stderr[:_SHOWN, :_SHOWN]
        lines = ["<th>row</th>" + "".join(f"<th>unit {j}</th>" for j in range(values.shape[1]))]
        for row, pairs in enumerate(map(zip, values, errors)):
            cells = (f"{p:.3f} ± {error:.3f}" if self.shots else f"{p:.4f}" for p, error in pairs)
            lines.append(f"<th>{row}</th>" + "".join(f"<td>{cell}</td>" for cell in cells))
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        return f"<table><caption>{html.escape(repr(self))}</caption>{body}</table>"


def origin(backend: str, target: str | None, seed: int | None) -> dict[str, object]:
    """A result's provenance, as JSON values. Only a real processor has a snapshot."""
    libraries = ("cirq-core", "cirq-google", "qsimcirq", "numpy")
    versions = {"qrbm-compile": __version__} | {name: version(name) for name in libraries}
    return {
        "backend": backend,
        "target": target,
        "snapshot": None,
        "seed": seed,
        "versions": versions,
    }


def save_arrays(
    path: PathLike, arrays: Mapping[str, Any], provenance: Mapping[str, object], *, overwrite: bool
) -> None:
    """Write a result file: the arrays, the format's version, and the provenance as JSON text."""
    with atomic(path, overwrite=overwrite) as draft, draft.open("wb") as file:
        np.savez(file, version=FORMAT_VERSION, provenance=json.dumps(dict(provenance)), **arrays)
