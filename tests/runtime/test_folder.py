import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import cirq
import numpy as np
import pytest
from cirq_google.engine import create_default_noisy_quantum_virtual_machine
from hypothesis import given, settings
from hypothesis import strategies as st

import qrbm_compile as qrbm
from qrbm_compile.runtime import Backend, JobLimits, engine
from qrbm_compile.runtime.job import bits_of
from tests.oracles import random_rotation

FIXTURES = Path(__file__).parents[1] / "fixtures"
NETWORK = qrbm.Network([random_rotation(2, 2), random_rotation(2, 1, seed=1)], joint=False)
MACHINE = qrbm.BoltzmannMachine([[1.5], [-1.0]], [0.2, 0.5], [-0.4])
X = np.random.default_rng(0).random((3, 2))


class Paid(Backend):
    """Counts the jobs that it answers, and loses its connection after some of them."""

    limits = JobLimits(shots=1000)

    def __init__(self, answers=np.inf, lookahead=False):
        self.answers, self.lookahead, self.shots = answers, lookahead, []

    def __call__(self, jobs):
        for job in list(jobs) if self.lookahead else jobs:
            if len(self.shots) == self.answers:
                raise ConnectionError
            self.shots.append(len(job.values) * job.shots)
            simulator = cirq.Simulator(seed=int(1e6 * abs(job.values).sum()))
            yield bits_of(simulator.run_sweep(job.circuit, job.sweep, job.shots), job)


@pytest.fixture(scope="module")
def program():
    return qrbm.compile(NETWORK)


@pytest.fixture(scope="module")
def undisturbed(program):
    return qrbm.run(program, X, backend := Paid(), 800), backend.shots


@settings(max_examples=6)
@given(answers=st.integers(0, 5), lookahead=st.booleans())
def test_a_repeated_call_runs_only_the_rest(
    program, undisturbed, tmp_path_factory, answers, lookahead
):
    (expected, shots), folder = undisturbed, tmp_path_factory.mktemp("run")
    with pytest.raises(ConnectionError):
        qrbm.run(program, X, Paid(answers, lookahead), 800, folder=folder)
    assert f"{answers} done, {len(shots) - answers} not submitted" in str(engine.status(folder))
    resumed = qrbm.run(program, X, rest := Paid(lookahead=lookahead), 800, folder=folder)
    assert rest.shots == shots[answers:]
    for result in resumed, qrbm.run(program, X, Paid(answers=0), 800, folder=folder):
        assert np.array_equal(result.samples(0), expected.samples(0))
        assert np.array_equal(result.stderr, expected.stderr)
    assert engine.status(folder).finished


def test_a_run_resumed_on_other_qubits_keeps_its_mitigation_and_repeats_no_shot(program, tmp_path):
    first, later = Paid(answers=1), Paid()
    first.is_device = later.is_device = True
    with pytest.raises(ConnectionError):
        qrbm.run(program, X, first, 800, folder=tmp_path)
    other = qrbm.compile(NETWORK, qrbm.load_target("willow_pink").restricted_to("4,5 4,6 4,7"))
    result = qrbm.run(other, X, later, 800, folder=tmp_path)
    assert result.mitigation == engine.status(tmp_path).run.mitigation != "none"
    assert all((layer.shots == 800).all() for layer in result.layers)
    assert np.abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.08


def test_a_resumed_simulator_does_not_repeat_its_shots(tmp_path, monkeypatch):
    def interrupt(done, total):
        if engine.status(tmp_path).states:
            raise KeyboardInterrupt

    monkeypatch.setattr("qrbm_compile.runtime.simulate.simulator.Simulator.limits", Paid.limits)
    program = qrbm.compile(MACHINE)
    with pytest.raises(KeyboardInterrupt):
        qrbm.sample(program, shots=2000, folder=tmp_path, progress=interrupt)
    samples = qrbm.sample(program, shots=2000, folder=tmp_path)
    assert not np.array_equal(*np.split(samples.visible, 2)) and samples.distance < 0.06
    assert np.array_equal(qrbm.sample(program, shots=2000, folder=tmp_path).hidden, samples.hidden)


def test_a_layer_with_no_unit_in_use_is_recorded(tmp_path):
    deaf = qrbm.ProductLayer([[0.3, 0.9]], mask=[[False, False]])
    program = qrbm.compile(qrbm.Network([random_rotation(2, 1), deaf]))
    recorded = qrbm.run(program, X, folder=tmp_path)
    assert np.allclose(recorded.probabilities, 1) and engine.status(tmp_path).finished


def test_a_qiskit_sampler_takes_a_folder(program, tmp_path):
    primitives = pytest.importorskip("qiskit.primitives")

    class Counted(primitives.StatevectorSampler):
        calls = 0

        def run(self, pubs, shots):
            self.calls += 1
            if self.calls == 2:
                raise ConnectionError
            return super().run(pubs, shots=shots)

    program = qrbm.compile(NETWORK, "line", max_qubits=3)
    with pytest.raises(ConnectionError):
        qrbm.run(program, X, sampler := Counted(seed=np.random.default_rng(0)), folder=tmp_path)
    result = qrbm.run(program, X, sampler, folder=tmp_path)
    assert np.abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.08
    assert sampler.calls == len(engine.status(tmp_path).jobs) + 1  # The one that was in flight.


def test_another_request_is_refused(program, tmp_path):
    usual = {"program": program, "X": X, "backend": cirq.Simulator(), "shots": 8}
    qrbm.run(**usual, folder=tmp_path)
    for change, cause in [
        ({"backend": Paid(answers=0)}, "backend Simulator"),
        ({"X": X[:2]}, "other data"),
        ({"seed": None}, "seed 0"),
        ({"program": qrbm.compile(NETWORK, "weber")}, "target willow_pink"),
        ({"program": qrbm.compile(NETWORK, max_qubits=np.int64(2))}, "max_qubits None"),
        ({"program": qrbm.compile(NETWORK, joint=True)}, "joint False"),
        ({"program": qrbm.compile(NETWORK, exclude=["4,5"])}, r"exclude \[\]"),
    ]:
        with pytest.raises(qrbm.QRBMError, match=f"belongs to a run with {cause}"):
            qrbm.run(**usual | change, folder=tmp_path)


def test_a_malformed_answer_is_not_stored(program, tmp_path):
    with pytest.raises(qrbm.QRBMError, match="should give"):
        qrbm.run(program, X, lambda jobs: (np.zeros(3) for _ in jobs), folder=tmp_path)
    assert not engine.status(tmp_path).jobs


def test_what_cannot_be_recorded_is_refused_before_a_shot(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").touch()
    for backend, folder, cause in [
        ("exact", "run", "takes no shots"),
        (Paid(answers=0), ".", "not a run folder"),
        (Paid(answers=0), "notes.txt/run", "Cannot record"),
    ]:
        with pytest.raises(qrbm.QRBMError, match=cause):
            qrbm.run(program, X, backend, folder=folder)
    assert list(Path().iterdir()) == [Path("notes.txt")]


def test_a_folder_never_answers_for_other_noise_or_another_kind_of_layer(tmp_path):
    weights, vector, x = [[0.9, 0.2], [0.4, 0.7]], [0.3, 0.5], [0.2, 0.6]
    rotation, willow = qrbm.RotationLayer(weights, vector), qrbm.load_target("willow_pink")
    worse = replace(willow.calibration, coupler_error=3 * willow.calibration.coupler_error)
    virtual = partial(create_default_noisy_quantum_virtual_machine, simulator_class=cirq.Simulator)
    pairs = [
        ((rotation, willow, "qvm"), (qrbm.ProductLayer(weights, vector), willow, "qvm")),
        ((rotation, willow, "qvm"), (rotation, replace(willow, calibration=worse), "qvm")),
        [(rotation, willow, cirq.Simulator(noise=n)) for n in (None, cirq.depolarize(0.3))],
        [(rotation, willow, virtual(n).get_sampler(n)) for n in ("willow_pink", "weber")],
    ]

    def run(layer, target, backend, folder):
        return qrbm.run(qrbm.compile(layer, target), x, backend, 2, folder=folder)

    for number, (first, second) in enumerate(pairs):
        run(*first, tmp_path / str(number))
        with pytest.raises(qrbm.QRBMError, match="belongs to a run with"):
            run(*second, tmp_path / str(number))


def test_a_folder_of_format_2_that_went_in_passes_is_finished(program, tmp_path):
    """Both layers are done for two of its rows, and the first is stored for the third."""
    folder = shutil.copytree(FIXTURES / "run_format_2_passes", tmp_path / "run")
    result = qrbm.run(program, X, backend := Paid(), 400, folder=folder)
    assert backend.shots == [400, 400]
    assert all((layer.shots == 400).all() for layer in result.layers)
    assert np.abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.1


def test_two_settings_of_one_noise_model_are_told_apart(program, tmp_path):
    weak, strong = (cirq.Simulator(noise=cirq.depolarize(p)) for p in (0.01, 0.3))
    qrbm.run(program, X[:1], weak, 1, folder=tmp_path)
    with pytest.raises(qrbm.QRBMError, match="other noise"):
        qrbm.run(program, X[:1], strong, 1, folder=tmp_path)
