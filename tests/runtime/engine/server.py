"""A stand-in for Quantum Engine on loopback. It checks and simulates what the real client sends.

Its limits are those of Google's documentation, written out here and not taken from the product.
"""

import functools
import threading
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import cirq
import cirq_google
import grpc
from cirq_google.api import v2
from cirq_google.cloud import quantum
from cirq_google.cloud.quantum_v1alpha1.services.quantum_engine_service import transports
from cirq_google.engine import engine_validator, runtime_estimator, util, virtual_engine_factory
from google.protobuf import empty_pb2

Code, State = grpc.StatusCode, quantum.ExecutionStatus.State

PROJECT, PROCESSOR = "test-project", "chip"
PROCESSOR_NAME = f"projects/{PROJECT}/processors/{PROCESSOR}"
MAX_SHOTS, MAX_SECONDS, MAX_CIRCUIT_NS = 1_500_000, 300, 40_000
CALIBRATED = time.time() - 50 * 3600
METHODS = (
    "GetQuantumProcessor",
    "GetQuantumProcessorConfig",
    "CreateQuantumProgram",
    "CreateQuantumJob",
    "GetQuantumJob",
    "GetQuantumResult",
    "CancelQuantumJob",
)


def engine_class(port):
    """cirq_google.Engine, tied to loopback by a ready channel, so that it seeks no credentials."""

    def transport(**_):
        channel = grpc.aio.insecure_channel(
            f"127.0.0.1:{port}",
            [
                ("grpc.enable_http_proxy", 0),
                ("grpc.initial_reconnect_backoff_ms", 100),
                ("grpc.max_receive_message_length", -1),  # As on the client's own channel.
            ],
        )
        return transports.QuantumEngineServiceGrpcAsyncIOTransport(channel=channel)

    class LoopbackEngine(cirq_google.engine.Engine):
        def __init__(self, project_id=PROJECT, **options):
            super().__init__(project_id, service_args={"transport": transport}, **options)

    return LoopbackEngine


@functools.cache
def chip(snapshot):
    """Two rows of four qubits. The top row is the good one in snapshot 1, the bottom row in 2.

    The snapshot "willow" is the whole of willow_pink.
    """
    specification = virtual_engine_factory.create_device_spec_from_processor_id("willow_pink")
    if snapshot == "willow":
        return specification, cirq_google.engine.load_median_device_calibration(
            "willow_pink"
        ).to_proto()
    qubits = cirq.GridQubit.rect(2, 4, top=4, left=4)
    pairs = [(a, b) for a in qubits for b in qubits if a < b and a.is_adjacent(b)]
    specification.valid_qubits[:] = map(v2.qubit_to_proto_id, qubits)
    couplers = specification.valid_targets[0].targets
    del couplers[:]
    for pair in pairs:
        couplers.add(ids=map(v2.qubit_to_proto_id, pair))
    good_row = {"1": 4, "2": 5}[snapshot]
    metrics = {
        "cz_inferred_gate_error_pauli": {
            (a, b): [0.001 if a.row == b.row == good_row else 0.02] for a, b in pairs
        },
        "zero_error": {(qubit,): [0.001] for qubit in qubits},
        "one_error": {(qubit,): [0.002] for qubit in qubits},
    }
    calibration = cirq_google.Calibration(metrics=metrics).to_proto()
    calibration.timestamp_ms = int(1000 * CALIBRATED)
    return specification, calibration


class Server:
    def __init__(self):
        self.port, self._lock = 0, threading.RLock()
        self.reset()
        self.start()

    def reset(self):
        self.snapshot, self.health, self.run_name = "1", "OK", "nightly"
        self.max_shots, self.max_seconds = MAX_SHOTS, MAX_SECONDS  # A reservation lifts them.
        self.refuses_at_once = False  # Whether a bad job is refused, or accepted and then failed.
        self.sample = sample
        self.programs, self.jobs, self.results = {}, {}, {}
        self.calls = Counter()
        self.executions = Counter()  # By content, so that a repeat under another id counts too.
        self.most_unfetched, self._unfetched = 0, set()
        self.holding = False  # Whether new jobs stay in the queue.
        self.failing = set()  # The jobs to fail, by their place in the order of arrival.
        self.tamper = None  # Changes each result as it is sent.
        self.sent = []  # The rows, shots per row and estimated seconds of each executed job.
        self._hooks = {}
        self._next_states = {}  # For each job, those that its next polls will move it to.

    def start(self):
        handlers = {
            method: grpc.unary_unary_rpc_method_handler(
                functools.partial(self._handle, method),
                getattr(quantum, f"{method}Request").deserialize,
            )
            for method in METHODS
        }
        service = "google.cloud.quantum.v1alpha1.QuantumEngineService"
        self._server = grpc.server(
            ThreadPoolExecutor(4),
            [grpc.method_handlers_generic_handler(service, handlers)],
            options=[("grpc.max_receive_message_length", engine_validator.MAX_MESSAGE_SIZE)],
        )
        self.port = self._server.add_insecure_port(f"127.0.0.1:{self.port}")
        self._server.start()

    def stop(self):
        """Drop every connection."""
        self._server.stop(None).wait()

    def on(self, when, method, action, *, nth=1):
        """Call `action(context)` "before" or "after" serving the nth such request from now."""
        self._hooks[when, method, self.calls[method] + nth] = action

    def refuse(self, when, method, code, *, nth=1):
        self.on(when, method, lambda context: context.abort(code, "as the test asked"), nth=nth)

    def release(self):
        with self._lock:
            self.holding = False
            for job in self.jobs.values():
                if job.execution_status.state == State.READY:
                    self._execute(job)

    def _handle(self, method, request, context):
        with self._lock:
            self.calls.update([method, "any"])
            keys = [(name, self.calls[name]) for name in (method, "any")]

        def hook(when):
            for key in keys:
                self._hooks.pop((when, *key), lambda context: None)(context)

        hook("before")
        with self._lock:
            answer = getattr(self, method)(request, context)
        hook("after")
        return getattr(type(answer), "serialize", empty_pb2.Empty.SerializeToString)(answer)

    def GetQuantumProcessor(self, request, context):
        _find({PROCESSOR_NAME: None}, request.name, context)
        key = quantum.DeviceConfigKey(run=self.run_name, config_alias="main")
        return quantum.QuantumProcessor(
            name=request.name, health=self.health, default_device_config_key=key
        )

    def GetQuantumProcessorConfig(self, request, context):
        current = f"{PROCESSOR_NAME}/configAutomationRuns/{self.run_name or 'default'}/configs/main"
        snapshot = _find({current: self.snapshot}, request.name, context)
        specification, metrics = map(util.pack_any, chip(snapshot))
        return quantum.QuantumProcessorConfig(
            name=f"{PROCESSOR_NAME}/configSnapshots/{snapshot}/configs/main",
            device_specification=specification,
            characterization=metrics,
        )

    def CreateQuantumProgram(self, request, context):
        return _add(self.programs, request.quantum_program, context)

    def CreateQuantumJob(self, request, context):
        _find(self.programs, request.parent, context)
        job = request.quantum_job
        if "execute_circuit" in type(job).meta.fields and "execute_circuit" not in job:
            context.abort(Code.INVALID_ARGUMENT, "the job names no action")  # From Cirq 1.8 on.
        if self.refuses_at_once and (fault := self._fault(job)):
            context.abort(Code.INVALID_ARGUMENT, fault[1])
        _add(self.jobs, job, context)
        job.execution_status.state = State.READY
        self._unfetched.add(job.name)
        self.most_unfetched = max(self.most_unfetched, len(self._unfetched))
        if len(self.jobs) in self.failing:
            _fail(job, "SYSTEM_ERROR", "the fridge is warm")
        elif not self.holding:
            self._execute(job)
        return job

    def GetQuantumJob(self, request, context):
        job = _find(self.jobs, request.name, context)
        answer = quantum.QuantumJob(name=job.name, execution_status=job.execution_status)
        if states := self._next_states.get(job.name):
            job.execution_status.state = states.pop(0)
        return answer

    def GetQuantumResult(self, request, context):
        if _find(self.jobs, request.parent, context).execution_status.state != State.SUCCESS:
            context.abort(Code.FAILED_PRECONDITION, "the job has no result")
        result = v2.result_pb2.Result.FromString(self.results[request.parent])
        self._unfetched.discard(request.parent)
        if self.tamper:
            self.tamper(result)
        return quantum.QuantumResult(parent=request.parent, result=util.pack_any(result))

    def CancelQuantumJob(self, request, context):
        job = _find(self.jobs, request.name, context)
        # A job that is running already gets to its end.
        ends = {State.READY: State.CANCELLED, State.RUNNING: State.SUCCESS}
        if job.execution_status.state not in ends:
            context.abort(Code.FAILED_PRECONDITION, "the job has ended")
        self._next_states[job.name] = [State.CANCELLING] * 2 + [ends[job.execution_status.state]]
        job.execution_status.state = State.CANCELLING
        return empty_pb2.Empty()

    def _code(self, job):
        return self.programs[job.name.split("/jobs/")[0]].code.value

    def _fault(self, job):
        """The code and message with which a job is rejected, if it is."""
        circuit, context = _deserialize(self._code(job)), job.run_context.value
        selector = job.scheduling_config.processor_selector.device_config_selector
        if fault := _circuit_fault(self._code(job), selector.snapshot_id):
            return "INVALID_PROGRAM", fault
        if any({*sweep.keys} != cirq.parameter_names(circuit) for sweep in _sweeps(context)[0]):
            return "INVALID_RUN_CONTEXT", "the sweep does not match the circuit's parameters"
        rows, shots, seconds = _size(circuit, context)
        if rows * shots > self.max_shots:
            return "INVALID_RUN_CONTEXT", (
                "No requested processors currently support the number of requested total "
                "repetitions."
            )
        if seconds > self.max_seconds:
            return "FAILED_PRECONDITION", f"The job would exceed {self.max_seconds} seconds."
        return None

    def _execute(self, job):
        if fault := self._fault(job):
            return _fail(job, *fault)
        code, context = self._code(job), job.run_context.value
        self.executions[code, context] += 1
        self.sent.append(_size(_deserialize(code), context))
        self.results[job.name] = _simulate(code, context, self.sample)
        job.execution_status.state = State.RUNNING
        self._next_states[job.name] = [State.SUCCESS]


def sample(circuit, sweep, shots, seed):
    return cirq.Simulator(seed=seed).run_sweep(circuit, sweep, shots)


@functools.cache
def _deserialize(code):
    return cirq_google.CIRCUIT_SERIALIZER.deserialize(v2.program_pb2.Program.FromString(code))


@functools.cache
def _circuit_fault(code, snapshot):
    circuit = _deserialize(code)
    try:
        cirq_google.GridDevice.from_proto(chip(snapshot)[0]).validate_circuit(circuit)
        engine_validator.validate_for_engine([circuit], [None], 1)
    except (KeyError, RuntimeError, ValueError) as error:
        return str(error)
    if circuit[:-1].has_measurements():
        return "measurement before the last moment"
    gates_ns = sum(42 if len(moment.qubits) > len(moment) else 25 for moment in circuit[:-1])
    return "Program too long." if gates_ns + 600 > MAX_CIRCUIT_NS else None


@functools.lru_cache(4)
def _sweeps(run_context):
    """The sweeps, in single precision as they came, and the shots of each of their rows."""
    asked = v2.run_context_pb2.RunContext.FromString(run_context).parameter_sweeps
    (shots,) = {each.repetitions for each in asked}
    return [v2.sweep_from_proto(each.sweep) for each in asked], shots


def _size(circuit, run_context):
    sweeps, shots = _sweeps(run_context)
    rows = sum(map(len, sweeps))
    return rows, shots, runtime_estimator.estimate_run_sweep_time(circuit, [{}] * rows, shots)


@functools.lru_cache(64)
def _simulate(code, run_context, sample):
    """Seeded by the sweeps, so that an interrupted run can be held against a whole one."""
    circuit, (sweeps, shots) = _deserialize(code), _sweeps(run_context)
    seed = zlib.crc32(run_context) // 2
    rows = [sample(circuit, sweep, shots, seed + index) for index, sweep in enumerate(sweeps)]
    result = v2.results_to_proto(rows, v2.find_measurements(circuit))
    for row in (row for sweep in result.sweep_results for row in sweep.parameterized_results):
        row.measurement_results[0].qubit_measurement_results.reverse()  # No order is promised.
    return result.SerializeToString()


def _find(resources, name, context):
    if name not in resources:
        context.abort(Code.NOT_FOUND, f"there is no {name}")
    return resources[name]


def _add(resources, resource, context):
    if resource.name in resources:
        context.abort(Code.ALREADY_EXISTS, f"{resource.name} exists")
    resources[resource.name] = resource
    return resource


def _fail(job, code, message):
    failure = quantum.ExecutionStatus.Failure(error_code=code, error_message=message)
    job.execution_status = quantum.ExecutionStatus(state=State.FAILURE, failure=failure)
