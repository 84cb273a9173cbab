"""Finding a target by its name or its file."""

import re
from functools import cache
from importlib import resources
from os import PathLike as OsPath
from pathlib import Path

from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import PathLike
from qrbm_compile.target.hardware import is_qiskit
from qrbm_compile.target.native_gates import gate_name
from qrbm_compile.target.spelling import choose
from qrbm_compile.target.target import Target
from qrbm_compile.target.vendors import ibm_snapshot

_BUILTINS = resources.files("qrbm_compile.targets")
_NAMES = sorted(Path(file.name).stem for file in _BUILTINS.iterdir() if file.name.endswith(".toml"))
_ALIASES = {"all_to_all": "ideal", "willow": "willow_pink"}


def builtin_names() -> list[str]:
    """The names of the targets that ship with the package."""
    return list(_NAMES)


def load_target(target: Target | PathLike, *, gate: str | None = None) -> Target:
    """A built-in target or one of IBM's snapshots by name, a TOML file, or a Qiskit backend.

    A `gate` replaces the file's.
    """
    if isinstance(target, str) and _is_named(target, "fake"):
        target = _snapshot(target.casefold())
    if is_qiskit(target):
        target = Target.from_qiskit(target)
    if isinstance(target, Target):
        if gate is not None and gate_name(gate) != target.gate:
            raise QRBMError(f"This Target was made for {target.gate}. Load it anew for {gate}.")
        return target
    if not isinstance(target, str | OsPath):
        raise QRBMError(
            "A target is a name, a TOML file, a Target or a Qiskit backend, "
            f"not {type(target).__name__}. Target.from_graph and Target.from_device make one."
        )
    try:
        name = choose(str(target), builtin_names(), "target", aliases=_ALIASES)
    except QRBMError as error:
        if Path(target).suffix or Path(target).is_file():
            return Target.from_file(target, gate=gate)
        if _is_named(str(target), "ibm"):
            raise QRBMError(
                f"{target} needs an account, so it is a backend and not a target. Run with "
                f"--backend {target}, or take IBM's snapshot fake{str(target)[3:]} as the target."
            ) from None
        raise QRBMError(
            f"{error} The path of a TOML file will also do, or a snapshot of IBM's like fake_fez."
        ) from None
    return _builtin(name, gate and gate_name(gate))


def _is_named(typed: str, prefix: str) -> bool:
    """Whether this is a name like fake_fez, and not a file."""
    return bool(re.fullmatch(rf"{prefix}[\w-]+", typed, re.I)) and not Path(typed).is_file()


@cache
def _snapshot(name: str) -> Target:
    return Target.from_qiskit(ibm_snapshot(name))


@cache
def _builtin(name: str, gate: str | None) -> Target:
    with resources.as_file(_BUILTINS / f"{name}.toml") as path:
        return Target.from_file(path, gate=gate)
