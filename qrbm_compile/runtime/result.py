"""What a run gives back. This needs no Cirq, so that exact evaluation starts quickly."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, Mask, check_count
from qrbm_compile.ir.layers import Network
from qrbm_compile.runtime.provenance import FORMAT_VERSION, origin, save_arrays
from qrbm_compile.runtime.samples import Samples, stored_samples
from qrbm_compile.support.archive import check_version, read_arrays, unless_damaged
from qrbm_compile.support.bits import Bits, Packed, unpack
from qrbm_compile.support.blocks import Table, as_html
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.leads import rivals

MAX_FILE_BYTES = 2**33
_SHOWN = 10  # Rows and columns in a notebook.


@dataclass(frozen=True, eq=False, repr=False)
class LayerResult:
    """One layer's outputs, each of shape (rows, outputs). What was not run has NaN and no shots."""

    probabilities: Floats
    stderr: Floats  # From shots and from the device's bias, those of earlier layers included.
    raw: Floats  # Before this layer's mitigation.
    shots: Indices
    packed: Packed | None  # (rows, factors, units that were run, bytes), by `numpy.packbits`.
    units: Indices  # Those that were run.

    def as_inputs(self) -> Floats:
        """The probabilities, with 0 for the units that the next layer does not read."""
        return np.nan_to_num(self.probabilities)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outputs of a network. `probabilities`, `stderr` and `raw` are those of its last layer."""

    layers: tuple[LayerResult, ...]
    mitigation: str
    provenance: Mapping[str, Any]
    extra: Mapping[str, ArrayLike] = field(default_factory=dict)  # Further arrays of its file.

    @staticmethod
    def exact(network: Network, X: Floats, skip: Mask | None = None) -> Result:
        """The closed form of each layer."""
        layers = []
        for layer in network.layers:
            X = layer.probabilities(X)
            outputs = X if skip is None else np.where(skip[:, None], np.nan, X)
            shots, units = np.zeros(X.shape, int), np.arange(X.shape[1])
            layers.append(LayerResult(outputs, 0 * outputs, outputs, shots, None, units))
        return Result(tuple(layers), "none", origin("exact", None, None, network.joint))

    @property
    def shots(self) -> int:
        """The most that any output had. It is 0 if the outputs are exact."""
        return int(self.layers[-1].shots.max(initial=0))

    @property
    def cost(self) -> float | None:
        """What was spent, in `provenance["unit"]`. It is None for older results and own jobs."""
        cost: float | None = self.provenance.get("cost", None if self.shots else 0.0)
        return cost

    @property
    def clear(self) -> Mask:
        """For each row, whether its largest output leads all others by two standard errors."""
        run = ~np.isnan(self.probabilities).any(axis=1)
        return np.asarray(run & ~rivals(self.probabilities, self.stderr**2).any(axis=1))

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
        of the outputs has its own samples. What was not run reads False. If rows had unequal shots,
        these are the first ones, which all of them had.
        """
        count = len(self.layers)
        own = self.layers[check_count(layer, "layer", least=-count, most=count - 1)]
        if (packed := own.packed) is None:
            too_large = "too large. Run fewer rows at a time"
            why = too_large if self.shots else "exact"
            raise QRBMError(f"This run kept no samples, since it was {why}.")
        factor = check_count(factor, "factor", least=0, most=packed.shape[1] - 1)
        whole = np.zeros((*own.raw.shape, packed.shape[-1]), np.uint8)
        whole[:, own.units] = packed[:, factor]
        return unpack(whole, int(own.shots[own.shots > 0].min(initial=8 * packed.shape[-1])))

    def save(self, path: PathLike, *, overwrite: bool = False, **extra: ArrayLike) -> None:
        """Write everything, and any `extra` arrays, to an .npz file for `load_result`."""
        arrays = {name: getattr(self, name) for name in ("probabilities", "stderr", "raw")}
        for number, layer in enumerate(self.layers, start=1):
            arrays |= {f"layer{number}_{k}": v for k, v in vars(layer).items() if v is not None}
        arrays |= {"shots": self.shots, "mitigation": self.mitigation, **self.extra, **extra}
        save_arrays(path, arrays, self.provenance, overwrite=overwrite)

    def __repr__(self) -> str:
        rows, outputs = self.probabilities.shape
        counts = self.layers[-1].shots
        up_to = "up to " * bool(((counts > 0) & (counts < self.shots)).any())
        how = f", {up_to}{self.shots:,} shots, mitigation {self.mitigation}" if self.shots else ""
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
        # Before version 3, all that was run had the same shots.
        taken = arrays.pop(f"{prefix}shots", shots * ~np.isnan(table[0]))
        if taken.shape != (rows, width) or taken.dtype.kind != "i":
            raise ValueError(f"{prefix}shots does not match the rows and units")
        shape = rows, len(units), (int(taken.max(initial=0)) + 7) // 8
        if packed is not None and (
            packed.dtype != np.uint8 or packed[:, 0, :, : shape[2]].shape != shape
        ):
            raise ValueError(f"{prefix}packed does not match the rows, units and shots")
        layers.append(
            LayerResult(table[0], table[1], table[2], taken, packed, units.astype(np.intp))
        )
    extra = {name: array for name, array in arrays.items() if name not in names}
    return Result(tuple(layers), mitigation, provenance, extra)
