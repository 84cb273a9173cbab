"""Running on Google Quantum Engine in two steps: `prepare` is free, and `submit` spends."""

import re
from pathlib import Path
from typing import Any

import cirq_google
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_inputs
from qrbm_compile.model import bare_network
from qrbm_compile.planning.choice import Order, Shots, plan
from qrbm_compile.planning.plan import Plan
from qrbm_compile.program import CompileOptions, Program, compile
from qrbm_compile.runtime import migration
from qrbm_compile.runtime.control import Status, cancel, status
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.options import Queueing, checked_seed
from qrbm_compile.runtime.providers.engine.preflight import check
from qrbm_compile.runtime.providers.engine.provider import EngineProvider
from qrbm_compile.runtime.providers.engine.service import Service
from qrbm_compile.runtime.providers.engine.snapshot import Snapshot
from qrbm_compile.runtime.records import request_for
from qrbm_compile.runtime.running import Run
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.files import PathLike
from qrbm_compile.target.native_gates import gate_name
from qrbm_compile.target.spelling import standard_names

__all__ = ["Status", "cancel", "dry_run", "prepare", "status"]

_BUSY_SECONDS = 3600  # Without a timeout, a poll that meets a rate limit is repeated so long.


def dry_run(
    program: Program,
    rows: int = 1,
    shots: Shots = 1000,
    *,
    mitigation: Mitigation | None = None,
    **options: Any,
) -> Plan:
    """Check a program as the service would, and `plan` it for this many rows. Needs no network."""
    return check(plan(program, rows, shots, mitigation=mitigation or "auto", **options))


def prepare(
    network: Any,
    X: ArrayLike | None = None,
    *,
    project: str | cirq_google.Engine,
    processor: str,
    shots: Shots = 1000,
    seed: int = 0,
    budget: float | None = None,
    mitigation: Mitigation | None = None,
    skip: ArrayLike | None = None,
    folder: PathLike | None = None,
    gate: str | None = None,
    **options: Any,
) -> Run:
    """Compile for a processor, check and price the run, and spend nothing.

    A new run is compiled for the processor as it is now, and a run that has begun for the snapshot
    in its folder. Options that are not listed here are those of `run`.

    Args:
        X: Rows of inputs in [0, 1], or None to sample a Boltzmann machine.
        project: The id of a Google Cloud project, or an Engine of your own making.
        folder: Where the run is recorded. The default is in ./qrbm-runs, named after the request.
        **options: `limits`, `max_in_flight`, `timeout`, and those of `compile`.
    """
    if isinstance(network, Program):
        raise QRBMError("Give the network and not a Program: it is compiled for today's chip.")
    network = bare_network(network)
    network = network.as_machine() if X is None else network.as_network()
    inputs = None if X is None else check_inputs(X, network.input_width).copy()
    order, seed = Order(shots, mitigation or "auto", budget), checked_seed(seed)
    queueing = Queueing(**{name: options.pop(name, None) for name in vars(Queueing())})
    compiling = CompileOptions.of(network, **options)
    engine = project if isinstance(project, cirq_google.Engine) else None
    identity: dict[str, Any] = vars(compiling) | {
        "project": _checked_id(engine.project_id if engine else project, "project"),
        "processor": _checked_id(processor, "processor"),
        "gate": gate and gate_name(gate),
        "qubits": None if compiling.qubits is None else standard_names(compiling.qubits),
        "exclude": standard_names(compiling.exclude or ()),
    }

    def place_of(order: Order) -> RunFolder:
        if folder is None:
            request = request_for(network, inputs, order, seed, **identity)
            return RunFolder.named_after(processor, request)
        return RunFolder(Path(folder).absolute())

    order = migration.resumed_order(order, lambda earlier: place_of(earlier).run())
    place = place_of(order)
    service = Service(identity["project"], engine, timeout=queueing.timeout or _BUSY_SECONDS)
    if place.run():
        snapshot = Snapshot.parse(place.snapshot_path.read_bytes(), str(place.snapshot_path))
    else:
        snapshot = service.current_snapshot(processor)
    program = compile(network, snapshot.target(gate), **vars(compiling))
    provider = EngineProvider(service, snapshot)
    run = Run(program, inputs, provider, order, seed, skip, place, queueing, identity)
    if run.finished:
        return run
    place.check_free()
    check(run.cost)
    return run


def _checked_id(text: object, kind: str) -> str:
    if not (isinstance(text, str) and re.fullmatch(r"\w[\w.:-]{0,99}", text, re.ASCII)):
        raise QRBMError(f"{text!r} is not the id of a {kind} on Quantum Engine.")
    return text
