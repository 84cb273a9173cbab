import numpy as np
import pytest

from qrbm_compile.ir import RotationLayer
from qrbm_compile.program import compile
from qrbm_compile.runtime import NoContrastError, run
from qrbm_compile.runtime.density import distribution
from tests.runtime.conftest import inputs, rotation


def faulty(faults):
    """A backend that is perfect but for reading 0 as 1, and 1 as 0, as `faults(qubit)` says."""
    rng = np.random.default_rng(0)

    def backend(jobs):
        for job in jobs:
            qubits = job.circuit[-1].operations[0].qubits
            outcomes = np.arange(2 ** len(qubits))[:, None] >> np.arange(len(qubits))[::-1] & 1
            p = distribution(job.circuit, None, job.symbols, job.values) @ outcomes
            up, down = np.transpose([faults(qubit) for qubit in qubits])
            read = up * (1 - p) + (1 - down) * p
            yield rng.random((len(p), job.shots, len(qubits))) < read[:, None]

    return backend


def test_readout_correction_inverts_the_calibration_and_keeps_the_raw_estimates():
    program, X = compile(rotation(3, 2), "weber"), inputs(100, 3)
    target, exact = program.target, program.network.probabilities(X)
    backend = faulty(lambda qubit: target.calibration.readout_error[target.qubits.index(qubit)])
    result = run(program, X, backend, 10_000, mitigation="readout")
    assert 0.85 < np.std((result.probabilities - exact) / result.stderr) < 1.15
    assert abs(result.raw - exact).mean() > 2 * abs(result.probabilities - exact).mean()
    np.testing.assert_allclose(result.raw, result.samples().mean(axis=1))


@pytest.mark.parametrize("max_qubits", [None, 3])
def test_twins_find_errors_that_the_calibration_lacks(max_qubits):
    program, X = compile(rotation(4, 2), max_qubits=max_qubits), inputs(4, 4)
    exact, backend = program.network.probabilities(X), faulty(lambda qubit: (0.05, 0.25))
    results = [run(program, X, backend, 4000, seed, mitigation="twins") for seed in range(16)]
    errors = np.array([result.probabilities - exact for result in results])
    assert abs(errors).mean() < abs(results[0].raw - exact).mean() / 3
    assert 0.7 < np.sqrt(np.mean((errors / [result.stderr for result in results]) ** 2)) < 1.3


def test_mitigation_helps_on_the_noisy_machine():
    program, X = compile(rotation(8, 4)), np.random.default_rng(0).beta(0.3, 0.3, (30, 8))
    exact = program.network.probabilities(X)
    default = run(program, X, "qvm", 10_000, mitigation="readout")
    twins = run(program, X, "qvm", 10_000, mitigation="twins")
    raw, readout, both = (
        abs(p - exact).mean() for p in (default.raw, default.probabilities, twins.probabilities)
    )
    assert run(program, X[:2], "qvm", 100).mitigation == program.report(100, 2).mitigation
    assert both < readout < raw
    assert both < raw / 2


@pytest.mark.parametrize("faults", [(0, 1), (1, 0), (0.5, 0.5), (1, 1)])
@pytest.mark.parametrize("shots", [100, 10_000])
def test_twins_without_contrast_are_an_error_that_keeps_the_bits(faults, shots):
    program = compile(RotationLayer([[3.0]], [-1.5]))
    with pytest.raises(NoContrastError, match="no contrast") as caught:
        run(program, inputs(5, 1), faulty(lambda qubit: faults), shots, mitigation="twins")
    kept = caught.value.result
    assert kept.samples().shape == (5, shots, 1)
    np.testing.assert_allclose(kept.probabilities, kept.samples().mean(axis=1))


def test_a_dead_backend_is_found_even_if_all_twins_have_one_answer():
    program = compile(RotationLayer([[0.0]], [0.0]))
    with pytest.raises(NoContrastError):
        run(program, inputs(5, 1), faulty(lambda qubit: (0, 1)), mitigation="twins")


@pytest.mark.parametrize("shots", [1, 20, 10_000])
def test_twins_that_cannot_tell_do_not_condemn_a_working_backend(shots):
    program = compile(RotationLayer([[0.0, 0.0, 0.05, 2.0]], [0, -np.pi / 2, 1, 0]), "ideal")
    for seed in range(5):
        backend = faulty(lambda qubit: (0.02, 0.02))
        result = run(program, [[0.5]], backend, shots, seed, mitigation="twins")
        assert (
            abs(result.probabilities - program.network.probabilities([0.5])) < 4 * result.stderr
        ).all()
