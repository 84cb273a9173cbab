"""Running compiled programs: on a simulator, on any Cirq sampler, or as jobs of one's own."""

from qrbm_compile.runtime.backends import RunWarning
from qrbm_compile.runtime.handover import estimate, next_jobs
from qrbm_compile.runtime.job import Backend, Job
from qrbm_compile.runtime.plan import Plan, plan
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.run import run
from qrbm_compile.runtime.sample import Samples, sample

__all__ = [
    "Backend",
    "Job",
    "Plan",
    "Result",
    "RunWarning",
    "Samples",
    "estimate",
    "next_jobs",
    "plan",
    "run",
    "sample",
]
