"""The model file: an .npz of float64 arrays and one JSON text. docs/formats.md describes it."""

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.boltzmann import BoltzmannMachine
from qrbm_compile.ir.layers import Network, ProductLayer, RotationLayer
from qrbm_compile.model.model import Model, Recipe, layers_of
from qrbm_compile.support.archive import read_arrays
from qrbm_compile.support.files import PathLike, atomic

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2**30

_HEADER = "qrbm_model"
_KINDS = {"rotation": RotationLayer, "product": ProductLayer, "boltzmann": BoltzmannMachine}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


def save(model: Any, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a Model, layer, Network, BoltzmannMachine or fitted QRBMClassifier to `path`."""
    model = Model.of(model)
    layers = layers_of(model.network)
    header = {
        "version": FORMAT_VERSION,
        "layers": [_KIND_NAMES[type(layer)] for layer in layers],
        "recipe": asdict(model.recipe),
        "scaled": model.input_low is not None,
        "classes": model.classes,
        "joint": model.network.joint,
    }
    arrays: dict[str, Any] = {
        f"layer{number}_{field.name}": getattr(layer, field.name)
        for number, layer in enumerate(layers, start=1)
        for field in fields(layer)
        if getattr(layer, field.name) is not None
    }
    arrays[_HEADER] = json.dumps(header)
    if header["scaled"]:
        arrays |= {"input_low": model.input_low, "input_high": model.input_high}
    with atomic(path, overwrite=overwrite) as draft:
        with draft.open("wb") as file:
            np.savez(file, **arrays)
        if draft.stat().st_size > MAX_MODEL_BYTES:
            raise QRBMError(f"The model is larger than the limit of {MAX_MODEL_BYTES:,} bytes.")


def load(path: PathLike) -> Model:
    """Read a file that `save` or `qrbm train` wrote."""
    arrays = read_arrays(path, max_bytes=MAX_MODEL_BYTES)
    if _HEADER not in arrays:
        hint = " It looks like data; `qrbm train` makes a model of it." * ("signals" in arrays)
        raise QRBMError(f"{path} is not a model file: it has no {_HEADER!r} entry.{hint}")
    try:
        header = json.loads(arrays[_HEADER].item())
        version = header["version"]
        if version == FORMAT_VERSION:
            return _model(header, arrays)
    except KeyError as error:
        raise QRBMError(f"{path} is a damaged model file: {error} is missing.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise QRBMError(f"{path} is a damaged model file: {error}") from error
    raise QRBMError(
        f"{path} has format version {version!r}, and this qrbm-compile reads version "
        f"{FORMAT_VERSION}. If a newer release wrote it, upgrade."
    )


def _model(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    layers = []
    for number, name in enumerate(header["layers"], start=1):
        if name not in _KINDS:
            raise QRBMError(f"layer {number} is of the unknown kind {name!r}.")
        kind = _KINDS[name]
        names = [f"layer{number}_{field.name}" for field in fields(kind)]
        layers.append(kind(*(arrays[n] for n in names if n in arrays or "mask" not in n)))
    joint = header.get("joint", True)
    network = layers[0] if header["layers"] == ["boltzmann"] else Network(layers, joint)
    recipe = Recipe(**{field.name: header["recipe"][field.name] for field in fields(Recipe)})
    low, high = (arrays["input_low"], arrays["input_high"]) if header["scaled"] else (None, None)
    return Model(network, recipe, low, high, header["classes"])
