"""The model file: an .npz of arrays and one JSON text. docs/formats.md describes it."""

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.kinds import KINDS, assembled
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.model.encoding import Encoding
from qrbm_compile.model.model import Model
from qrbm_compile.model.recipe import Recipe
from qrbm_compile.support.archive import check_version, read_arrays, unless_damaged
from qrbm_compile.support.files import PathLike, atomic

FORMAT_VERSION = 3
MAX_MODEL_BYTES = 2**30

_HEADER = "qrbm_model"


def save(model: Any, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a Model, layer, Network, BoltzmannMachine or fitted estimator to `path`.

    A pipeline of BandEnergies or SpectralMagnitudes and a QRBMClassifier is saved whole.
    """
    model = Model.of(model)
    if isinstance(model.network, RotationMachine):
        raise QRBMError("This is only the half of a QRBM that samples. Save the QRBM itself.")
    layers = model.network.layers
    header = {
        "version": FORMAT_VERSION,
        "layers": [layer.kind for layer in layers],
        "masked": [layer.mask is not None for layer in layers],
        "joint": model.network.joint,
        "recipe": asdict(model.recipe),
        "scaled": model.input_low is not None,
        "classes": model.classes,
        "mitigation": model.mitigation,
        "constant_rows": model.constant_rows,
    }
    arrays: dict[str, Any] = {
        f"layer{number}_{field.name}": getattr(layer, field.name)
        for number, layer in enumerate(layers, start=1)
        for field in fields(layer)
        if getattr(layer, field.name) is not None
    }
    if model.prior is not None:
        arrays["prior"] = model.prior
    arrays[_HEADER] = json.dumps(header)
    if header["scaled"]:
        arrays |= {
            name: getattr(model, name) for name in ("input_low", "input_high", "feature_range")
        }
    if sum(np.asarray(array).nbytes for array in arrays.values()) > MAX_MODEL_BYTES - 2**16:
        raise QRBMError(f"The model is larger than the limit of {MAX_MODEL_BYTES:,} bytes.")
    # A masked layer is mostly zeros, which compress to almost nothing. Dense weights do not.
    write = np.savez_compressed if any(layer.mask is not None for layer in layers) else np.savez
    with atomic(path, overwrite=overwrite) as draft, draft.open("wb") as file:
        write(file, **arrays)


def load(path: PathLike) -> Model:
    """Read a file that `save` or `qrbm train` wrote, in this release or an earlier one."""
    arrays = read_arrays(path, max_bytes=MAX_MODEL_BYTES)
    if _HEADER not in arrays:
        hint = " It looks like data; `qrbm train` makes a model of it." * ("signals" in arrays)
        raise QRBMError(f"{path} is not a model file: it has no {_HEADER!r} entry.{hint}")
    with unless_damaged(path):
        header = json.loads(arrays[_HEADER].item())
        check_version(path, header["version"], FORMAT_VERSION)
        return _model(_upgraded(header), arrays)


def _upgraded(header: dict[str, Any]) -> dict[str, Any]:
    """A header with the fields that later versions added."""
    if header["version"] < 2:
        header["masked"] = [False] * len(header["layers"])
        header["joint"] = header["classes"] is None  # A classifier reads each unit on its own.
        header["mitigation"] = None
        header["recipe"] |= {"rate": None, "label": None, "ignore": []}
    if header["version"] < 3:
        header["constant_rows"] = False
        header["recipe"] |= {"encoding": None}
    return header


def _model(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    layers = []
    kinds = zip(header["layers"], header["masked"], strict=True)
    for number, (kind, masked) in enumerate(kinds, start=1):
        if kind not in KINDS:
            raise QRBMError(f"layer {number} is of the unknown kind {kind!r}.")
        names = [field.name for field in fields(KINDS[kind]) if masked or field.name != "mask"]
        layers.append(KINDS[kind](**{name: arrays[f"layer{number}_{name}"] for name in names}))
    network = assembled(layers, header["joint"])
    stored = {field.name: header["recipe"][field.name] for field in fields(Recipe)}
    stored["encoding"] = stored["encoding"] and Encoding(**stored["encoding"])
    recipe = Recipe(**stored)
    low, high = (arrays["input_low"], arrays["input_high"]) if header["scaled"] else (None, None)
    seen = arrays.get("feature_range")  # Version 1 has none.
    known = header["classes"], header["mitigation"], seen, header["constant_rows"]
    return Model(network, recipe, low, high, *known, arrays.get("prior"))
