"""A stand-in for Quantum Engine on loopback. It checks and simulates what the real client sends."""

import functools
import threading
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import cirq
import cirq_google
import grpc
from cirq_google.api import v2
from cirq_google.cloud import quantum
from cirq_google.cloud.quantum_v1alpha1.services.quantum_engine_service import transports
from cirq_google.engine import engine_validator, util, virtual_engine_factory
from google.protobuf import empty_pb2

Code, State = grpc.StatusCode, quantum.ExecutionStatus.State

PROJECT, PROCESSOR = "test-project", "chip"
PROCESSOR_NAME = f"projects/{PROJECT}/processors/{PROCESSOR}"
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
    """Two rows of four qubits. The top row is the good one in snapshot 1, the bottom row in 2."""
    qubits = cirq.GridQubit.rect(2, 4, top=4, left=4)
    pairs = [(a, b) for a in qubits for b in qubits if a < b and a.is_adjacent(b)]
    specification = virtual_engine_factory.create_device_spec_from_processor_id("willow_pink")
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
    return specification, cirq_google.Calibration(metrics=metrics).to_proto()


class Server:
    def __init__(self, max_repetitions=engine_validator.MAX_TOTAL_REPETITIONS):
        self.max_repetitions = max_repetitions
        self.port, self._lock = 0, threading.RLock()
        self.reset()
        self.start()

    def reset(self):
        self.snapshot, self.health = "1", "OK"
        self.programs, self.jobs, self.results = {}, {}, {}
        self.calls = Counter()
        self.executions = Counter()  # By content, so that a repeat under another id counts too.
        self.most_unfetched, self._unfetched = 0, set()
        self.holding = False  # Whether new jobs stay in the queue.
        self.failing = set()  # The jobs to fail, by their place in the order of arrival.
        self.tamper = None  # Changes each result as it is sent.
        self._hooks = {}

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
        key = quantum.DeviceConfigKey(run="nightly", config_alias="main")
        return quantum.QuantumProcessor(
            name=request.name, health=self.health, default_device_config_key=key
        )

    def GetQuantumProcessorConfig(self, request, context):
        current = f"{PROCESSOR_NAME}/configAutomationRuns/nightly/configs/main"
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
        job = _add(self.jobs, request.quantum_job, context)
        job.execution_status.state = State.READY
        self._unfetched.add(job.name)
        self.most_unfetched = max(self.most_unfetched, len(self._unfetched))
        if len(self.jobs) in self.failing:
            _fail(job, "SYSTEM_ERROR", "the fridge is warm")
        elif not self.holding:
            self._execute(job)
        return job

    def GetQuantumJob(self, request, context):
        return _find(self.jobs, request.name, context)

    def GetQuantumResult(self, request, context):
        result = v2.result_pb2.Result.FromString(_find(self.results, request.parent, context))
        self._unfetched.discard(request.parent)
        if self.tamper:
            self.tamper(result)
        return quantum.QuantumResult(parent=request.parent, result=util.pack_any(result))

    def CancelQuantumJob(self, request, context):
        job = _find(self.jobs, request.name, context)
        if job.execution_status.state != State.READY:
            context.abort(Code.FAILED_PRECONDITION, "the job has ended")
        job.execution_status.state = State.CANCELLED
        return empty_pb2.Empty()

    def _execute(self, job):
        code = self.programs[job.name.split("/jobs/")[0]].code.value
        circuit = _deserialize(code)
        (asked,) = v2.run_context_pb2.RunContext.FromString(job.run_context.value).parameter_sweeps
        sweep = v2.sweep_from_proto(asked.sweep)
        selector = job.scheduling_config.processor_selector.device_config_selector
        try:
            cirq_google.GridDevice.from_proto(chip(selector.snapshot_id)[0]).validate_circuit(
                circuit
            )
            engine_validator.validate_for_engine(
                [circuit], [sweep], asked.repetitions, max_repetitions=self.max_repetitions
            )
            if circuit[:-1].has_measurements():
                raise ValueError("measurement before the last moment")
        except (KeyError, RuntimeError, ValueError) as error:
            return _fail(job, "INVALID_PROGRAM", str(error))
        self.executions[code, job.run_context.value] += 1
        self.results[job.name] = _simulate(code, job.run_context.value)
        job.execution_status.state = State.SUCCESS


@functools.cache
def _deserialize(code):
    return cirq_google.CIRCUIT_SERIALIZER.deserialize(v2.program_pb2.Program.FromString(code))


@functools.cache
def _simulate(code, run_context):
    """Seeded by the sweep, so that an interrupted run can be held against a whole one."""
    circuit = _deserialize(code)
    (asked,) = v2.run_context_pb2.RunContext.FromString(run_context).parameter_sweeps
    rows = cirq.Simulator(seed=zlib.crc32(run_context)).run_sweep(
        circuit, v2.sweep_from_proto(asked.sweep), asked.repetitions
    )
    result = v2.results_to_proto([rows], v2.find_measurements(circuit))
    for row in result.sweep_results[0].parameterized_results:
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
