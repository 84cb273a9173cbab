import warnings

import cirq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import SamplerV2 as IBMSampler
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2, FakeManilaV2

import qrbm_compile as qrbm
from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime import RunWarning
from qrbm_compile.target import load_target
from qrbm_compile.target.qiskit_circuits import Translator
from tests.oracles import (
    exact_distribution,
    random_machine,
    random_product,
    random_rotation,
    states,
    two_qubit_gates,
)
from tests.qiskit_backends import GATE_SETS, Chip, Recorder, distribution, isa

LAYER, X = random_rotation(3, 2), np.random.default_rng(0).random((2, 3))


def assert_supported(circuit, target):
    for step in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        assert target.instruction_supported(step.name, qubits)


@pytest.mark.parametrize("gates", GATE_SETS)
@pytest.mark.parametrize("source", [LAYER, random_product(3, 2), random_machine(2, 2)], ids=str)
def test_submitted_circuits_are_native_and_exact(source, gates):
    target, sampler = isa(*GATE_SETS[gates]), Recorder()
    program = qrbm.compile(source, target)
    rows = X if program.network.input_width else [None]
    if program.network.input_width:
        qrbm.run(program, X, sampler, shots=8)
    else:
        qrbm.sample(program, sampler, shots=8)
    expected = np.array([exact_distribution(source, x) for x in rows])
    seen = set()
    for pub in sampler.pubs:
        assert_supported(pub.circuit, target)
        assert pub.circuit.num_nonlocal_gates() == two_qubit_gates(program.circuits(rows[0])[0])
        for circuit in pub.parameter_values.bind_all(pub.circuit):
            distances = abs(expected - distribution(circuit)).max(axis=1)
            assert distances.min() < 1e-9
            seen.add(distances.argmin())
    assert len(seen) == len(rows)


@given(
    st.sampled_from(list(GATE_SETS)),
    st.lists(st.sampled_from([0, 0.5, 1, -0.5, 0.3]), min_size=18, max_size=18),
)
def test_special_angles_translate_exactly(gates, exponents):
    qubits, numbers = cirq.LineQubit.range(2), iter(exponents)
    circuit = cirq.Circuit()
    for last in False, False, True:
        for qubit in qubits:
            x, z, axis = (next(numbers) for _ in range(3))
            circuit += cirq.PhasedXZGate(x_exponent=x, z_exponent=z, axis_phase_exponent=axis)(
                qubit
            )
        circuit += cirq.measure(qubits) if last else cirq.CZ(*qubits)
    translated, _ = Translator(isa(*GATE_SETS[gates]))(circuit, {q: q.x for q in qubits}, {})
    expected = abs(circuit[:-1].final_state_vector(dtype=np.complex128)) ** 2
    assert distribution(translated) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("sampler", "target"),
    [
        (StatevectorSampler(seed=np.random.default_rng(0)), "willow_pink"),
        (StatevectorSampler(seed=np.random.default_rng(0)), isa(*GATE_SETS["ecr"])),
        (BackendSamplerV2(backend=BasicSimulator(), options={"seed_simulator": 0}), "line"),
        (SamplerV2(seed=0), "ideal"),
        (SamplerV2(seed=0), isa(*GATE_SETS["ecr"])),
        (SamplerV2.from_backend(AerSimulator.from_backend(Chip(isa()), noise_model=None)), isa()),
    ],
)
def test_a_noiseless_sampler_gets_no_correction(sampler, target):
    result = qrbm.run(qrbm.compile(LAYER, target), X, sampler, shots=4000)
    assert result.mitigation == "none"
    assert result.probabilities == pytest.approx(LAYER.probabilities(X), abs=0.035)


@pytest.mark.parametrize("gates", ["cz", "ecr", "ms"])
def test_pauli_frames_are_native_and_exact(gates):
    target, sampler = isa(*GATE_SETS[gates]), Recorder()
    program = qrbm.compile(LAYER, target, joint=False)
    qrbm.run(program, X[:1], sampler, shots=8)
    (pub,) = sampler.pubs
    assert_supported(pub.circuit, target)
    assert (pub.size, pub.shots) == (4, 2)
    for circuit in pub.parameter_values.bind_all(pub.circuit):
        ones = distribution(circuit) @ states(2)
        assert ones == pytest.approx(LAYER.probabilities(X[:1])[0], abs=1e-9)


@pytest.mark.parametrize("sampler", [StatevectorSampler(seed=1), SamplerV2(seed=1)])
def test_a_simulator_takes_units_side_by_side_and_keeps_them_independent(sampler):
    halves = np.full((6, 6), np.pi / 2)
    halves[0] = np.linspace(0.6, 1, 6)
    program = qrbm.compile(layer := qrbm.ProductLayer(halves), "ideal")
    assert len(program.circuits([0] * 6)[0].all_qubits()) == 36
    result = qrbm.run(program, [[0] * 6], sampler, shots=2000)
    assert result.probabilities == pytest.approx(layer.probabilities([[0] * 6]), abs=0.04)
    bits = result.samples()[0]
    assert np.corrcoef(bits.T) == pytest.approx(np.eye(6), abs=0.1)


def test_bits_keep_their_order_past_one_byte():
    on = np.array([1, 0, 0, 1, 1, 1, 0, 1, 0, 0])
    layer = qrbm.RotationLayer(np.zeros((1, 10)), (on - 0.5) * np.pi)
    result = qrbm.run(qrbm.compile(layer, "ideal"), [[0.5]], StatevectorSampler(), shots=20)
    assert result.layers[0].raw[0].tolist() == on.tolist()


def test_readout_is_corrected_with_the_errors_of_the_samplers_backend():
    layer = qrbm.RotationLayer([[0.2]], [1.0])
    sampler = SamplerV2.from_backend(Chip(isa()), seed=0)
    program = qrbm.compile(layer, GenericBackendV2(2, seed=0))  # It misreads under 0.5%.
    with pytest.warns(RunWarning, match="placed for generic_backend_2q"):
        result = qrbm.run(program, [[0.5]], sampler, shots=20_000, mitigation="readout")
    assert qrbm.run(qrbm.compile(layer, isa()), [[0.5]], sampler, 100).mitigation != "none"
    exact = layer.probabilities([[0.5]])
    assert abs(result.layers[0].raw - exact) > 0.035
    assert result.probabilities == pytest.approx(exact, abs=0.012)


def test_a_saved_target_runs_in_the_samplers_directions(tmp_path):
    backend = Chip(isa(*GATE_SETS["ecr"]))
    qrbm.load_target(backend).save(tmp_path / "chip.toml")
    qrbm.run(qrbm.compile(LAYER, tmp_path / "chip.toml"), X, sampler := Recorder(backend), 8)
    assert_supported(sampler.pubs[0].circuit, backend.target)


@pytest.mark.parametrize("stated_by", ["attribute", "validator"])
def test_no_job_passes_the_backends_limit_on_shots(stated_by):
    sampler = Recorder(backend := Chip(isa()))
    if stated_by == "attribute":
        backend.max_shots = 100
    else:
        backend.options.set_validator("shots", (1, 100))
    samples = qrbm.sample(qrbm.compile(random_machine(2, 1), backend), sampler, shots=1050)
    assert max(pub.shots for pub in sampler.pubs) <= 100
    assert sum(pub.shots * pub.size for pub in sampler.pubs) == len(samples.visible) == 1050


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("willow_pink", r"use the qubit q\(\d+, \d+\), which chip lacks"),
        (isa(*GATE_SETS["rxx"]), "use the coupler"),
        ("weber", "takes programs for CZ"),
    ],
)
def test_a_program_for_another_chip_is_refused_before_any_job(target, cause):
    sampler = Recorder(Chip(isa()))
    with pytest.raises(QRBMError, match=cause):
        qrbm.run(qrbm.compile(LAYER, target), X, sampler)
    assert not sampler.pubs


def test_another_of_qiskits_objects_is_explained():
    with pytest.raises(QRBMError, match="a BackendV2 or a BaseSamplerV2, not a Target"):
        qrbm.run(qrbm.compile(LAYER, "line"), X, isa())


def test_a_seeded_state_vector_sampler_gives_each_row_its_own_shots():
    program = qrbm.compile(LAYER, "line")
    first, again = (qrbm.run(program, X[[0, 0]], StatevectorSampler(seed=3), 100) for _ in range(2))
    assert np.array_equal(first.samples(), again.samples())
    assert not np.array_equal(*first.samples())


def test_rows_whose_gates_all_vanish_still_run():
    program = qrbm.compile(qrbm.ProductLayer([[0.0]]), "line")
    assert not qrbm.run(program, [[0], [0]], SamplerV2(), 10).raw.any()


def test_a_folder_spares_the_finished_jobs(tmp_path):
    sampler, program = Recorder(Chip(isa())), qrbm.compile(LAYER, isa())
    first = qrbm.run(program, X, sampler, 50, folder=tmp_path / "run")
    sampler.pubs.clear()
    again = qrbm.run(program, X, sampler, 50, folder=tmp_path / "run")
    assert not sampler.pubs and np.array_equal(first.probabilities, again.probabilities)


@pytest.mark.parametrize("gates", ["cz with r", "rxx", "ms with gpi"])
def test_pulses_are_few_and_their_angles_in_range(gates):
    target, sampler = isa(*GATE_SETS[gates]), Recorder()
    qrbm.run(qrbm.compile(LAYER, target), X, sampler, shots=8)
    circuit = sampler.pubs[0].parameter_values.bind_all(sampler.pubs[0].circuit).flat[0]
    pulses = [step for step in circuit.data if step.name in ("r", "gpi", "gpi2")]
    gaps = 2 * circuit.num_nonlocal_gates() + circuit.num_clbits
    assert len(pulses) <= (2 if "gpi" in gates else 1) * gaps
    for step in pulses:
        limits = (np.pi, 2 * np.pi) if step.name == "r" else (1,)
        assert all(0 <= angle <= most for angle, most in zip(step.params, limits, strict=True))


def noise_model(strength=0.05):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(strength, 2), "cz")
    model.add_all_qubit_quantum_error(amplitude_damping_error(strength), "sx")
    model.add_quantum_error(
        amplitude_damping_error(0.3).expand(depolarizing_error(0, 1)), "cz", [2, 1]
    )
    model.add_quantum_error(amplitude_damping_error(0.2), "measure", [1])
    model.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.15, 0.85]]))
    model.add_readout_error(ReadoutError([[0.8, 0.2], [0, 1]]), [2])
    return model


def test_the_fast_way_through_aer_agrees_with_aers_own():
    program = qrbm.compile(LAYER, load_target(isa()).restricted_to("0 1 2 3 5"))
    shares = []
    for method in "automatic", "density_matrix":  # A method of the user's own is left to Aer.
        aer = AerSimulator(method=method, noise_model=noise_model(), seed_simulator=0)
        bits = qrbm.run(program, X, aer, 20_000, mitigation="none").samples()
        shares.append([np.bincount(row @ [2, 1], minlength=4) / 20_000 for row in bits])
    assert np.array(shares[0]) == pytest.approx(np.array(shares[1]), abs=0.015)
    assert abs(shares[0][0] - exact_distribution(LAYER, X[0])).max() > 0.05


@pytest.mark.parametrize("other", [None, noise_model(0.06)], ids=["no noise", "other noise"])
def test_a_folder_refuses_aer_with_another_noise_model(other, tmp_path):
    def run(model):
        sampler = SamplerV2(options={"backend_options": {"noise_model": model}})
        return qrbm.run(program, X, sampler, 50, mitigation="none", folder=tmp_path / "run")

    program = qrbm.compile(LAYER, isa())
    assert np.array_equal(run(noise_model()).raw, run(noise_model()).raw)
    with pytest.raises(QRBMError, match="noise"):
        run(other)


def test_a_subclass_of_a_local_sampler_gets_independent_parts():
    class Mine(SamplerV2):
        def run(self, pubs, *, shots=None):
            widths.extend(len({q for step in c.data for q in step.qubits}) for c, _ in pubs)
            return super().run(pubs, shots=shots)

    widths, layer = [], random_product(6, 6)
    qrbm.run(qrbm.compile(layer, "ideal"), [[0.5] * 6], Mine(), shots=10)
    assert widths and max(widths) <= 7


def test_a_slow_simulation_warns_before_its_first_shot_and_names_the_qvm():
    backend = FakeGuadalupeV2()
    with warnings.catch_warnings(), pytest.raises(RunWarning, match=r"slow .* 'qvm'"):
        warnings.simplefilter("error", RunWarning)
        qrbm.run(qrbm.compile(random_rotation(10, 1), backend), [[0.5] * 10], IBMSampler(backend))
    assert backend.sim is None


@pytest.mark.parametrize("twirling", [False, True])
def test_ibms_sampler_runs_a_fake_backend(twirling):
    backend, layer = FakeManilaV2(), random_rotation(2, 1)
    options = {"twirling": {"enable_measure": twirling}, "simulator": {"seed_simulator": 1}}
    program, sampler = qrbm.compile(layer, backend), IBMSampler(backend, options)
    result = qrbm.run(program, X[:, :2], sampler, 1000, mitigation="none")
    assert result.probabilities == pytest.approx(layer.probabilities(X[:, :2]), abs=0.1)
    assert result.provenance["total_shots"] == (2048 if twirling else 2000)
