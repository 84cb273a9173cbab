"""Running on Qiskit's backends and samplers. Importing this package imports Qiskit."""

from qrbm_compile.runtime.providers.base import Backend
from qrbm_compile.runtime.providers.qiskit import ibm
from qrbm_compile.runtime.providers.qiskit.callers import caller_for
from qrbm_compile.runtime.providers.qiskit.cloud import CloudProvider
from qrbm_compile.runtime.providers.qiskit.local import LocalSimulator, is_local


def resolve(thing: object) -> Backend:
    """The backend that runs jobs on a BackendV2 or on a BaseSamplerV2."""
    caller = caller_for(thing)
    if is_local(caller):
        return LocalSimulator(caller)
    return ibm.IBMProvider(caller) if ibm.is_ibm(caller) else CloudProvider(caller)
