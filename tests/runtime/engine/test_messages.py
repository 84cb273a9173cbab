import cirq
import numpy as np
import pytest
from cirq_google.api import v2
from hypothesis import given
from hypothesis import strategies as st

from qrbm_compile.runtime import Job
from qrbm_compile.runtime.providers.engine.messages import run_context


def job_of_blocks(blocks, rows, symbols, varying, seed=0):
    """Like tiles and frames, each block has constants of its own."""
    rng = np.random.default_rng(seed)
    values = np.repeat(rng.uniform(-1, 1, (blocks, symbols)), rows, axis=0)
    values[:, rng.permutation(symbols)[:varying]] = rng.uniform(-1, 1, (len(values), varying))
    return Job(cirq.Circuit(), tuple(f"x{number}" for number in range(symbols)), values, 10)


@given(st.integers(1, 4), st.integers(1, 12), st.integers(1, 9), st.floats(0, 1), st.integers(0, 9))
def test_every_row_arrives_in_order(blocks, rows, symbols, share, seed):
    job = job_of_blocks(blocks, rows, symbols, round(share * symbols), seed)
    sweeps = run_context(job).parameter_sweeps
    arrived = [row for each in sweeps for row in v2.sweep_from_proto(each.sweep)]
    values = [[row[name] for name in job.symbols] for row in arrived]
    assert np.array_equal(values, job.values.astype(np.float32))
    assert {each.repetitions for each in sweeps} == {job.shots}


@pytest.mark.parametrize(("blocks", "rows", "share"), [(1, 1000, 0.06), (8, 120, 0.1), (300, 1, 1)])
def test_constants_are_sent_once(blocks, rows, share):
    job = job_of_blocks(blocks, rows, symbols=456, varying=21)
    in_full = v2.run_context_to_proto(job.sweep, job.shots)
    assert run_context(job).ByteSize() <= share * in_full.ByteSize()
