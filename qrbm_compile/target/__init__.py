"""The chip to compile for: its qubits, couplers, native gate and calibration."""

from qrbm_compile.target.calibration import Calibration
from qrbm_compile.target.catalog import builtin_names, load_target
from qrbm_compile.target.target import Target

__all__ = ["Calibration", "Target", "builtin_names", "load_target"]
