"""Finding a target by its name or its file."""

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

_BUILTINS = resources.files("qrbm_compile.targets")
_NAMES = sorted(Path(file.name).stem for file in _BUILTINS.iterdir() if file.name.endswith(".toml"))
_ALIASES = {"all_to_all": "ideal", "willow": "willow_pink"}


def builtin_names() -> list[str]:
    """The names of the targets that ship with the package."""
    return list(_NAMES)


def load_target(target: Target | PathLike, *, gate: str | None = None) -> Target:
    """A built-in target by name, a TOML file by path, or a Qiskit backend's target.

    A `gate` replaces the file's.
    """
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
        raise QRBMError(f"{error} The path of a TOML file will also do.") from None
    return _builtin(name, gate and gate_name(gate))


@cache
def _builtin(name: str, gate: str | None) -> Target:
    with resources.as_file(_BUILTINS / f"{name}.toml") as path:
        return Target.from_file(path, gate=gate)
