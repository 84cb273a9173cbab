"""What a run gives back. This needs no Cirq, so that exact evaluation starts quickly."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, check_count
from qrbm_compile.ir.layers import Network
from qrbm_compile.runtime.provenance import FORMAT_VERSION, origin, save_arrays
from qrbm_compile.runtime.samples import Samples, stored_samples
from qrbm_compile.support.archive import check_version, read_arrays, unless_damaged
from qrbm_compile.support.bits import Bits, Packed, unpack
from qrbm_compile.support.blocks import Table, as_html
from qrbm_compile.support.files import PathLike

MAX_FILE_BYTES = 2**33
MAX_KEPT_BITS = 2**32  # 512 MB of raw samples.
_SHOWN = 10  # Rows and columns in a notebook.


@dataclass(frozen=True, eq=False, repr=False)
class LayerResult:
    """One layer's outputs, each of shape (rows, outputs). Units that were not run have NaN."""

    probabilities: Floats
    stderr: Floats  # From shots alone, earlier layers' included. Device noise also adds a bias.
    raw: Floats  # Before this layer's mitigation.
    packed: Packed | None  # (rows, factors, units that were run, bytes), by `numpy.packbits`.
    units: Indices  # Those that were run.

    def as_inputs(self) -> Floats:
        """The probabilities, with 0 for the units that the next layer does not read."""
        return np.nan_to_num(self.probabilities)

    @staticmethod
    def joined(parts: Sequence[LayerResult]) -> LayerResult:
        """The rows of all parts, one part after another."""
        packed = [part.packed for part in parts if part.packed is not None]
        # A run that was resumed after an upgrade may have been tiled in two ways.
        packed = [own for own in packed if own.shape[1:] == packed[0].shape[1:]]
        return LayerResult(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.stderr for part in parts]),
            np.concatenate([part.raw for part in parts]),
            np.concatenate(packed) if len(packed) == len(parts) else None,
            parts[0].units,
        )


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outputs of a network. `probabilities`, `stderr` and `raw` are those of its last layer."""

    layers: tuple[LayerResult, ...]
    shots: int  # Per row and tile; 0 if the outputs are exact.
    mitigation: str
    provenance: Mapping[str, object]
    extra: Mapping[str, ArrayLike] = field(default_factory=dict)  # Further arrays of its file.

    @staticmethod
    def exact(network: Network, X: Floats) -> Result:
        """The closed form of each layer."""
        layers = []
        for layer in network.layers:
            X = layer.probabilities(X)
            layers.append(LayerResult(X, np.zeros_like(X), X, None, np.arange(X.shape[1])))
        return Result(tuple(layers), 0, "none", origin("exact", None, None, network.joint))

    @property
    def joint(self) -> bool:
        """Whether the circuits kept the joint distribution of each layer's units."""
        return bool(self.provenance.get("joint", True))

    @property
    def probabilities(self) -> Floats:
        return self.layers[-1].probabilities

    @property
    def stderr(self) -> Floats:
        return self.layers[-1].stderr

    @property
    def raw(self) -> Floats:
        return self.layers[-1].raw

    def samples(self, layer: int = -1, *, factor: int = 0) -> Bits:
        """A layer's bits as measured, of shape (rows, shots, outputs).

        Only units of one tile were measured together. Where the visibles are split, each `factor`
        of the outputs has its own samples. Units that were not run read False.
        """
        count = len(self.layers)
        own = self.layers[check_count(layer, "layer", least=-count, most=count - 1)]
        if (packed := own.packed) is None:
            too_large = f"over {MAX_KEPT_BITS:,} bits. Run fewer rows at a time"
            why = too_large if self.shots else "exact"
            raise QRBMError(f"This run kept no samples, since it was {why}.")
        factor = check_count(factor, "factor", least=0, most=packed.shape[1] - 1)
        whole = np.zeros((*own.raw.shape, packed.shape[-1]), np.uint8)
        whole[:, own.units] = packed[:, factor]
        return unpack(whole, self.shots)

    def save(self, path: PathLike, *, overwrite: bool = False, **extra: ArrayLike) -> None:
        """Write everything, and any `extra` arrays, to an .npz file for `load_result`."""
        arrays = {name: getattr(self, name) for name in ("probabilities", "stderr", "raw")}
        for number, layer in enumerate(self.layers, start=1):
            arrays |= {f"layer{number}_{k}": v for k, v in vars(layer).items() if v is not None}
        arrays |= {"shots": self.shots, "mitigation": self.mitigation, **self.extra, **extra}
        save_arrays(path, arrays, self.provenance, overwrite=overwrite)

    def __repr__(self) -> str:
        rows, outputs = self.probabilities.shape
        how = f", {self.shots:,} shots, mitigation {self.mitigation}" if self.shots else ""
        return f"Result({rows:,} rows × {outputs:,} outputs, {self.provenance['backend']}{how})"

    def _repr_html_(self) -> str:
        values, errors = self.probabilities[:_SHOWN, :_SHOWN], self.stderr[:_SHOWN, :_SHOWN]
        header = "row", *(f"unit {j}" for j in range(values.shape[1]))
        cell = "{:.3f} ± {:.3f}" if self.shots else "{:.4f}"
        rows = [[str(n), *map(cell.format, values[n], errors[n])] for n in range(len(values))]
        return as_html([repr(self), Table(header, rows, ">" * len(header))])


def load_result(path: PathLike) -> Result | Samples:
    """Read the file that a `Result` or `Samples` saved, in this release or any earlier one."""
    arrays = read_arrays(path, max_bytes=MAX_FILE_BYTES)
    if not {"version", "provenance"} <= arrays.keys():
        raise QRBMError(f"{path} is not a result file, such as `qrbm run -o` writes.")
    with unless_damaged(path):
        check_version(path, arrays.pop("version").item(), FORMAT_VERSION)
        provenance = dict(json.loads(arrays.pop("provenance").item()))
        provenance["backend"] = str(provenance["backend"])
        return (stored_samples if "visible" in arrays else _stored_result)(arrays, provenance)


def _stored_result(arrays: dict[str, NDArray[Any]], provenance: dict[str, object]) -> Result:
    shots, mitigation = int(arrays.pop("shots").item()), str(arrays.pop("mitigation").item())
    names, layers = ("probabilities", "stderr", "raw"), list[LayerResult]()
    while not layers or any(name.startswith(f"layer{len(layers) + 1}_") for name in arrays):
        prefix = f"layer{len(layers) + 1}_"
        table = np.stack([arrays.pop(prefix + name) for name in names], dtype=np.float64)
        _, rows, width = table.shape
        # Version 1 ran every unit.
        packed, units = arrays.pop(f"{prefix}packed", None), np.arange(width)
        if not np.isin(units := arrays.pop(f"{prefix}units", units), np.arange(width)).all():
            raise ValueError(f"{prefix}units lists units that the layer lacks")
        shape = rows, len(units), (shots + 7) // 8
        if packed is not None and (packed.dtype != np.uint8 or packed[:, 0].shape != shape):
            raise ValueError(f"{prefix}packed does not match the rows, units and shots")
        layers.append(LayerResult(table[0], table[1], table[2], packed, units.astype(np.intp)))
    extra = {name: array for name, array in arrays.items() if name not in names}
    return Result(tuple(layers), shots, mitigation, provenance, extra)
