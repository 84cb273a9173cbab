"""Where a result came from, and the file that keeps this beside its arrays."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from qrbm_compile import __version__
from qrbm_compile.support.files import PathLike, atomic

FORMAT_VERSION = 3


def origin(backend: str, target: str | None, seed: int | None, joint: bool) -> dict[str, object]:
    """A result's provenance, as JSON values. Only a real processor has a snapshot."""
    return {
        "backend": backend,
        "target": target,
        "snapshot": None,
        "seed": seed,
        "joint": joint,
        "versions": dict(versions()),
    }


@cache
def versions() -> Mapping[str, str]:
    """Of this package, and of those libraries that shape a result and are installed."""
    found = {"qrbm-compile": __version__}
    for name in ("cirq-core", "cirq-google", "numpy"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def save_arrays(
    path: PathLike, arrays: Mapping[str, Any], provenance: Mapping[str, object], *, overwrite: bool
) -> None:
    """Write a result file: the arrays, the format's version, and the provenance as JSON text."""
    with atomic(path, overwrite=overwrite) as draft, draft.open("wb") as file:
        np.savez(file, version=FORMAT_VERSION, provenance=json.dumps(dict(provenance)), **arrays)
