import sys
from types import SimpleNamespace

import cirq
import numpy as np
import pytest
from qiskit.circuit import Measure, library
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties, QubitProperties
from qiskit.transpiler import Target as QiskitTarget

import qrbm_compile as qrbm
from qrbm_compile.errors import QRBMError
from qrbm_compile.target import load_target
from qrbm_compile.target.price import JobSize
from tests.oracles import random_rotation
from tests.qiskit_backends import GATE_SETS, IBM, LADDER, Chip, isa


def pairs(target):
    return {(target.qubits[a].x, target.qubits[b].x) for a, b in target.couplers}


@pytest.mark.parametrize("gates", GATE_SETS)
def test_every_gate_of_the_cz_class_makes_a_cz_target(gates):
    target = load_target(Chip(isa(*GATE_SETS[gates]), "lab"))
    assert (target.name, target.gate) == ("lab", "cz")
    assert pairs(target) == {tuple(sorted(pair)) for pair in GATE_SETS[gates][1]}


def test_figures_come_in_our_units():
    figures = load_target(isa()).calibration
    assert figures.coupler_error == pytest.approx(0.005)
    assert figures.gate_error == pytest.approx(0.0003)
    assert figures.readout_error == pytest.approx(0.05)
    assert (figures.one_qubit_ns, figures.two_qubit_ns, figures.readout_ns) == (30, 70, 1000)
    assert figures.t1_ns == pytest.approx(100_000)
    assert 1 / figures.t1_ns / 2 + 1 / figures.tphi_ns == pytest.approx(1 / 80_000)


def test_the_noise_model_has_the_backends_infidelity():
    target = load_target(isa())
    noisy = cirq.Circuit(cirq.CZ(*target.qubits[:2])).with_noise(target.noise_model())
    channel = noisy._superoperator_()
    process = np.trace(cirq.operation_to_superoperator(cirq.CZ).conj().T @ channel).real / 16
    assert 1 - (4 * process + 1) / 5 == pytest.approx(0.004, rel=0.05)


def test_both_readout_errors_are_taken_where_a_backend_gives_them():
    class Properties:
        def qubit_property(self, qubit):
            return {"prob_meas1_prep0": (0.02, None), "prob_meas0_prep1": (0.08, None)}

    backend = Chip(isa())
    backend.properties = Properties
    assert load_target(backend).calibration.readout_error[3].tolist() == [0.02, 0.08]


def test_dead_parts_are_left_out_and_the_rest_keep_their_numbers():
    chip = isa()
    chip["cz"][2, 1].error, chip["cz"][5, 6].error = 1, None
    chip["measure"][0,].error = 1
    chip.update_instruction_properties("sx", (7,), None)
    target = load_target(chip)
    assert [qubit.x for qubit in target.qubits] == [1, 2, 3, 4, 5, 6]
    assert pairs(target) == {(2, 3), (4, 5), (1, 5), (2, 6)}
    assert pairs(target.without("0 1-2 2-3")) == {(4, 5), (1, 5), (2, 6)}


def test_the_better_direction_and_gate_count():
    chip = isa(library.CXGate())
    chip.add_instruction(library.ECRGate(), {(1, 0): InstructionProperties(error=0.002)})
    assert load_target(chip).calibration.coupler_error[:2] == pytest.approx([0.0025, 0.005])


def test_missing_times_never_flatter_a_qubit():
    chip = isa()
    chip.qubit_properties = [QubitProperties(), QubitProperties(20e-6), *chip.qubit_properties[2:]]
    assert load_target(chip).calibration.t1_ns[:3] == pytest.approx([20e3, 20e3, 100e3])


def test_a_backend_without_errors_is_whole_and_uncalibrated():
    target = load_target(GenericBackendV2(4, noise_info=False))
    assert (len(target.couplers), target.calibrated) == (6, False)


def test_instructions_for_any_qubits_couple_all():
    trap = QiskitTarget(num_qubits=5)
    for gate in library.CXGate(), Measure(), *IBM:
        trap.add_instruction(gate)
    assert len(load_target(trap).couplers) == 10


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (isa(library.iSwapGate()), "instructions iswap, .* CZ, CX, ECR"),
        (isa(library.RZZGate(0.3)), "at full angle"),
        (isa(rotations=[library.HGate(), library.TGate()]), "one-qubit rotations"),
        (StatevectorSampler(), "BackendV2 or its Target, not StatevectorSampler"),
    ],
)
def test_anything_else_is_refused(source, cause):
    with pytest.raises(QRBMError, match=cause):
        load_target(source)


def test_a_chip_with_no_live_coupler_is_refused():
    chip = isa()
    for pair in LADDER:
        chip["cz"][pair].error = 1
    with pytest.raises(QRBMError, match="every coupler"):
        load_target(chip)


def test_a_saved_target_compiles_the_same_circuit_and_runs_on_the_qvm(tmp_path):
    backend, layer, x = (
        GenericBackendV2(8, coupling_map=LADDER, seed=1),
        random_rotation(3, 2),
        [0.2, 0.5, 0.9],
    )
    load_target(backend).save(tmp_path / "chip.toml")
    program = qrbm.compile(layer, backend)
    assert qrbm.compile(layer, tmp_path / "chip.toml").circuits(x) == program.circuits(x)
    outputs = qrbm.run(program, [x], "qvm", 20_000).probabilities
    assert outputs == pytest.approx(layer.probabilities([x]), abs=0.04)


@pytest.mark.parametrize(("name", "rep_delay"), [("fake_fez", 250e-6), ("Fake-Miami", 4e-3)])
def test_ibms_snapshots_are_priced_with_their_own_delay(name, rep_delay):
    target = load_target(name)
    assert load_target(name) is target and target.calibrated
    job = JobSize(17, 40, duration_ns=3000, symbols=50, bits=1, rows=100, shots=1000)
    assert (target.price.unit, target.price.per_job) == ("s", 2)
    assert target.price.of(job) == pytest.approx((rep_delay + 5e-6) * 100_000, abs=0.1)
    assert target.without("0").price == target.price


def test_rows_that_are_repeated_for_common_shots_count_against_the_limits():
    target = load_target("fake_fez")
    data = JobSize(17, 40, 3000, symbols=1000, bits=1, rows=1000, shots=100)
    assert target.limits.allow([data, data._replace(rows=10, shots=1000)], target.price)
    assert not target.limits.allow([data, data._replace(rows=10, shots=999)], target.price)


def test_other_backends_are_priced_in_shots_within_their_limits():
    backend = Chip(isa())
    backend.MAX_SHOTS, backend.max_circuits = 2000, 50
    target = load_target(backend)
    assert (target.price.unit, target.limits.row_shots, target.limits.rows) == ("shots", 2000, 50)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("fake_fes", "Did you mean 'fake_fez'"), ("ibm_fez", "--backend ibm_fez, .* fake_fez")],
)
def test_a_wrong_name_of_ibms_gets_advice(name, advice):
    with pytest.raises(QRBMError, match=advice):
        load_target(name)


def test_a_snapshot_without_ibms_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "qiskit_ibm_runtime", None)
    with pytest.raises(QRBMError, match=r"pip install '\.\[ibm\]'"):
        load_target("fake_boston")


def test_a_star_of_qubits_around_a_resonator_is_refused():
    class StarTarget(QiskitTarget):
        iqm_dqa = SimpleNamespace(computational_resonators=["CR1"])

    with pytest.raises(QRBMError, match="MOVE gates"):
        load_target(StarTarget(num_qubits=6))
