import cirq
import networkx as nx
import numpy as np
import pytest
import qiskit
from hypothesis import given
from hypothesis import strategies as st
from qiskit_ibm_runtime.fake_provider import FakeFez
from qiskit_ibm_runtime.utils import validate_isa_circuits

import qrbm_compile as qrbm
from qrbm_compile.output.export import export
from tests.oracles import (
    exact_distribution,
    measured_distribution,
    random_machine,
    random_product,
    random_rotation,
)
from tests.output.readers import ready_circuits
from tests.qiskit_backends import GATE_SETS, distribution, isa

X = np.array([[0.0, 0.3, 1.0], [0.8, 0.5, 1e-9]])
SOURCES = random_rotation(3, 2, spread=3), random_product(3, 2), random_machine(2, 2)
CASES = [("cz", stage) for stage in ("textbook", "logical", "routed", "native")]
CASES += [("sqrt_iswap", "native"), ("syc", "native")]
RUNS = [
    (source, gate, stage)
    for source in SOURCES
    for gate, stage in CASES
    if stage == "native" or source is not SOURCES[2]
]


def compiled(source, gate):
    return qrbm.compile(source, qrbm.load_target("weber", gate=gate) if gate != "cz" else "willow")


def rows_for(source):
    return None if isinstance(source, qrbm.BoltzmannMachine) else X


@pytest.mark.parametrize(("source", "gate", "stage"), RUNS, ids=str)
def test_every_format_reads_back_to_the_same_distribution(source, gate, stage, tmp_path):
    program, rows = compiled(source, gate), rows_for(source)
    requests = [("cirq", False), ("cirq", True), ("qasm", False), ("proto", True)]
    for format, sweep in requests[: 4 if stage == "native" else 3]:
        export(program, tmp_path, rows, format=format, stage=stage, sweep=sweep, overwrite=True)
        found = list(ready_circuits(tmp_path))
        assert len(found) == (1 if rows is None else 2)
        for _, row, circuit in found:
            exact = exact_distribution(source, X[row])
            assert measured_distribution(circuit) == pytest.approx(exact, abs=1e-6)
            if stage == "native" and format != "qasm":
                program.target.device.validate_circuit(circuit)


@pytest.mark.parametrize("source", SOURCES[:2], ids=str)
@pytest.mark.parametrize(
    ("format", "stage"),
    [("cirq", "textbook"), ("qasm", "textbook"), ("qasm", "native"), ("proto", "native")],
)
def test_the_manifest_is_enough_to_fill_a_template(source, format, stage, tmp_path):
    export(qrbm.compile(source), tmp_path, format=format, stage=stage)
    ((_, _, circuit),) = ready_circuits(tmp_path, X[1])
    exact = exact_distribution(source, X[1])
    assert measured_distribution(circuit) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize(("source", "gate", "stage"), RUNS, ids=str)
def test_qiskit_reads_qasm_strictly_with_the_same_two_qubit_count(source, gate, stage, tmp_path):
    program = compiled(source, gate)
    first, *_ = export(program, tmp_path, rows_for(source), format="qasm", stage=stage)
    circuit = qiskit.qasm2.loads((tmp_path / first["file"]).read_text(), strict=True)
    counts = program.report().layers[0].templates[0].stages[stage]
    assert circuit.num_nonlocal_gates() == counts.two_qubit_gates
    measured = {
        circuit.find_bit(step.clbits[0]).index: circuit.find_bit(step.qubits[0]).index
        for step in circuit.data
        if step.name == "measure"
    }
    state = qiskit.quantum_info.Statevector(circuit.remove_final_measurements(inplace=False))
    found = state.probabilities([measured[bit] for bit in sorted(measured, reverse=True)])
    assert found == pytest.approx(exact_distribution(source, X[0]), abs=1e-6)


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3), st.sampled_from(["logical", "native"]))
def test_a_json_file_holds_the_very_circuit(tmp_path_factory, x, stage):
    program, folder = qrbm.compile(SOURCES[0], "line"), tmp_path_factory.mktemp("json")
    (entry,) = export(program, folder, x, stage=stage)
    assert [cirq.read_json(folder / entry["file"])] == program.circuits(x, stage)


@pytest.mark.parametrize("format", ["cirq", "qasm"])
def test_names_of_qubits_stay_text(format, tmp_path):
    names = ["100%s", 'a"\nx q[0];', '{"cirq_type": "sympy.Symbol", "name": "x0"}', "歯", "{}"]
    target = qrbm.Target.from_graph(nx.path_graph(map(cirq.NamedQubit, names)))
    export(qrbm.compile(SOURCES[0], target), tmp_path, X[1], format=format)
    ((_, _, circuit),) = ready_circuits(tmp_path)
    assert measured_distribution(circuit) == pytest.approx(exact_distribution(SOURCES[0], X[1]))


@pytest.mark.parametrize("gates", GATE_SETS)
def test_qasm_for_a_qiskit_target_is_in_its_own_gates_and_exact(gates, tmp_path):
    target = isa(*GATE_SETS[gates])
    program = qrbm.compile(SOURCES[0], target)
    for entry in export(program, tmp_path / "rows", X, format="qasm"):
        circuit = qiskit.qasm2.load(tmp_path / "rows" / entry["file"], strict=True)
        validate_isa_circuits([circuit], target)
        exact = exact_distribution(SOURCES[0], X[entry["row"]])
        assert distribution(circuit) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("gates", ["cz", "ecr", "rxx with r", "ms with gpi"])
def test_a_qasm_template_for_a_qiskit_target_takes_the_same_symbols(gates, tmp_path):
    target, layer = isa(*GATE_SETS[gates]), random_rotation(2, 1)
    program = qrbm.compile(layer, target)
    template, _ = export(program, tmp_path, format="qasm")
    circuit = qiskit.qasm3.load(tmp_path / template["file"])
    validate_isa_circuits([circuit], target)
    ((tile,),) = program.groups
    values = dict(zip(tile.symbols("native"), tile.values(X[1:, :2], "native")[0], strict=True))
    bound = circuit.assign_parameters(values, strict=False)
    assert distribution(bound) == pytest.approx(exact_distribution(layer, X[1, :2]), abs=1e-6)


def test_qasm_for_ibm_keeps_the_placement(tmp_path):
    program = qrbm.compile(SOURCES[0], "fake_fez")
    (entry,) = export(program, tmp_path, X[1], format="qasm")
    circuit = qiskit.QuantumCircuit.from_qasm_file(tmp_path / entry["file"])
    validate_isa_circuits([circuit], FakeFez().target)
    used = {circuit.find_bit(qubit).index for step in circuit.data for qubit in step.qubits}
    assert used == {qubit.x for qubit in program.circuits(X[1])[0].all_qubits()}
