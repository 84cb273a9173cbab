"""A job's sweep as the service takes it, and its bits out of the service's answer."""

import cirq
import numpy as np
from cirq_google.api import v2
from google.protobuf import any_pb2

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime.job import Job, bits_of
from qrbm_compile.support.bits import Bits

_ROWS_PER_CONSTANT = 5  # A constant, with its name, takes as many bytes as this many values.
_ECHO_TOLERANCE = 1e-6  # Exponents lie within ±2, where single precision errs by 1e-7.


def run_context(job: Job) -> v2.run_context_pb2.RunContext:
    """The job's rows in order, with each constant sent once.

    Rows of one tile and frame differ only in their inputs. So where most values change from one
    row to the next, a new sweep starts with constants of its own, if that is shorter.
    """
    values = job.values.astype(np.float32).astype(np.float64)
    starts = 1 + np.flatnonzero(2 * (values[1:] != values[:-1]).sum(axis=1) > len(job.symbols))
    options = [[values]]
    if 0 < len(starts) < len(values) / _ROWS_PER_CONSTANT:
        options.append(np.split(values, starts))
    contexts = (
        v2.run_context_to_proto([_sweep(job.symbols, block) for block in blocks], job.shots)
        for blocks in options
    )
    return min(contexts, key=lambda context: context.ByteSize())


def _sweep(symbols: tuple[str, ...], values: Floats) -> cirq.Sweep:
    varies = (values != values[0]).any(axis=0)
    varies[0] = True  # Some column has to carry the number of rows.
    columns = list(zip(symbols, values.T.tolist(), varies, strict=True))
    constants = (cirq.Points(name, column[:1]) for name, column, own in columns if not own)
    varying = cirq.Zip(*(cirq.Points(name, column) for name, column, own in columns if own))
    return varying if varies.all() else cirq.Product(cirq.Zip(*constants), varying)


def read_bits(answer: any_pb2.Any, job: Job) -> Bits:
    """A job's bits. Columns are matched by qubit, and rows checked by the values that they echo."""
    if not answer.type_url.endswith("v2.Result"):
        raise ValueError(f"its type is {answer.type_url!r}")
    (measurement,) = v2.find_measurements(job.circuit)
    sweeps = v2.results_from_proto(v2.result_pb2.Result.FromString(answer.value), [measurement])
    rows = [row for sweep in sweeps for row in sweep]
    bits = bits_of(rows, job)
    for number, (row, sent) in enumerate(zip(rows, job.values.tolist(), strict=True), start=1):
        echoed = list(map(row.params.param_dict.get, job.symbols, sent))
        if not np.allclose(np.array(echoed), sent, rtol=0, atol=_ECHO_TOLERANCE):
            raise ValueError(f"row {number} echoes other parameters than were sent")
    return bits
