"""A stand-in for IBM's servers, behind IBM's own service, backend, sampler and job classes.

    ibm = IBMCloud(monkeypatch)
    qrbm.run(qrbm.compile(layer, ibm.backend()), X, ibm.backend())

From then on `QiskitRuntimeService()` finds an account with one chip. Jobs are decoded as they were
sent and run without noise, so keep them narrow. They live in the `IBMCloud`, and outlive
any service or provider.
"""

import json
from dataclasses import dataclass
from types import SimpleNamespace

from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import ParamsModel, QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import QiskitRuntimeService, RuntimeEncoder, qiskit_runtime_service
from qiskit_ibm_runtime.accounts import Account, AccountManager
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

INSTANCE = "crn:v1:stand-in"
USAGE = 3.0  # The seconds that every job is billed.


class Killed(BaseException):
    """Ends a run as the death of its process would."""


@dataclass
class SentJob:
    id: str
    program: object  # IBM's QuantumProgram, with `items` and `shots`.
    rep_delay: float | None
    tags: list
    max_execution_time: int | None
    bytes: int
    status: str = "Queued"
    reason: str | None = None

    @property
    def executions(self):
        return self.program.shots * sum(item.size() for item in self.program.items)


class IBMCloud:
    """It takes the place of IBM's RuntimeClient.

    Attributes:
        jobs: All that were submitted, by id.
        dead: Qubits that today's calibration always misreads.
        holds: Whether jobs stay in the queue. Otherwise each is done when it is first asked for.
        on_call: Is called before and after each request about a job, as with "program_run" and
            "after program_run". It may raise.
    """

    _instance = INSTANCE

    def __init__(self, monkeypatch, snapshot=FakeGuadalupeV2):
        self._snapshot = snapshot()
        self.name = self._snapshot.name.replace("fake", "ibm")
        self.jobs, self.holds, self.on_call = {}, False, lambda request: None
        self.dead = set()
        account = Account.create_account("ibm_quantum_platform", "no token", instance=INSTANCE)
        account.list_instances = lambda: [{"crn": INSTANCE, "name": "stand-in"}]
        monkeypatch.setattr(AccountManager, "get", lambda **_: account)
        monkeypatch.setattr(qiskit_runtime_service, "RuntimeClient", lambda _: self)
        monkeypatch.setattr(qiskit_runtime_service, "ClientParameters", SimpleNamespace)

    def backend(self):
        return QiskitRuntimeService().backend(self.name)

    def list_backends(self, *_):
        return [{"name": self.name}]

    def backend_configuration(self, backend_name, **_):
        return self._stored(self._snapshot.conf_filename)

    def backend_properties(self, backend_name, **_):
        properties = self._stored(self._snapshot.props_filename)
        for figure in (figure for qubit in self.dead for figure in properties["qubits"][qubit]):
            if figure["name"] == "readout_error":
                figure["value"] = 1
        return properties

    def backend_status(self, backend_name):
        return self._snapshot.status().to_dict()

    def cloud_usage(self):
        return {}

    def program_run(self, *, params, job_tags, max_execution_time, **_):
        self.on_call("program_run")
        text = json.dumps(params, cls=RuntimeEncoder)
        program, options = quantum_program_from_2_0(ParamsModel.model_validate_json(text))
        id, delay = f"job-{len(self.jobs)}", options.execution.rep_delay
        self.jobs[id] = SentJob(id, program, delay, job_tags, max_execution_time, len(text))
        self.on_call("after program_run")
        return {"id": id, "backend": self.name}

    def job_get(self, job_id, **_):
        self.on_call("job_get")
        job = self._job(job_id)
        if job.status == "Queued" and not self.holds:
            job.status = "Completed"
        return self._described(job)

    def jobs_get(self, *, job_tags, **_):
        self.on_call("jobs_get")
        found = [self._described(job) for job in self.jobs.values() if {*job_tags} <= {*job.tags}]
        return {"jobs": found, "count": len(found)}

    def job_results(self, job_id):
        self.on_call("job_results")
        job = self._job(job_id)
        if job.status != "Completed":
            return ""
        for item in job.program.items:
            if hasattr(item, "samplex"):  # IBM's twirling is on.
                item.samplex.finalize()
        options = SimulatorOptions(seed_simulator=list(self.jobs).index(job_id), angle_decimals=12)
        items = run_quantum_program(AerSimulator(), job.program, options)
        tensors = ({k: CompressedTensorModel.from_numpy(item[k]) for k in item} for item in items)
        return QuantumProgramResultModel(
            data=[{"results": each, "metadata": {}} for each in tensors],
            metadata={"chunk_timing": []},
            passthrough_data=job.program.passthrough_data,
            semantic_role="sampler_v2",
        ).model_dump_json()

    def job_cancel(self, job_id):
        self.on_call("job_cancel")
        if self._job(job_id).status != "Queued":
            raise RequestsApiError("The job has ended.", 409)
        self.jobs[job_id].status = "Cancelled"

    def job_metadata(self, job_id):
        self.on_call("job_metadata")
        return {"usage": {"status": "complete", "qpu_charge_time_seconds": USAGE}}

    def _job(self, job_id):
        if job_id not in self.jobs:
            raise RequestsApiError("There is no such job.", 404)
        return self.jobs[job_id]

    def _described(self, job):
        state = {"status": job.status, "reason": job.reason}
        return {"id": job.id, "backend": self.name, "program": {"id": "executor"}, "state": state}

    def _stored(self, filename):
        return self._snapshot._load_json(filename) | {"backend_name": self.name}
