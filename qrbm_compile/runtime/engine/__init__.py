"""Running on Google Quantum Engine without losing or repeating a paid shot."""

from qrbm_compile.runtime.engine.control import Status, cancel, status
from qrbm_compile.runtime.engine.preflight import Cost, dry_run
from qrbm_compile.runtime.engine.prepare import EngineRun, prepare

__all__ = ["Cost", "EngineRun", "Status", "cancel", "dry_run", "prepare", "status"]
