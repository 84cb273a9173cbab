"""Us against the general compilers: gates, depth, compile time and error."""

from dataclasses import dataclass
from statistics import geometric_mean, median
from time import process_time

import cirq
import numpy as np

import qrbm_compile as qrbm
from benchmarks import peers
from benchmarks.outputs import as_circuit, as_template, gates_and_depth, marginals
from qrbm_compile.ir import one_qubit
from qrbm_compile.passes.cost_model import LADDER, Forecast
from qrbm_compile.passes.estimate import estimate
from qrbm_compile.runtime.density import distribution

SHAPES = [(6, 3), (8, 4), (12, 4), (16, 4), (8, 8), (12, 6), (16, 8), (32, 8), (24, 24), (64, 16)]
NOISY_SHAPES = [(6, 3), (7, 3), (6, 4), (8, 4)]
SHOTS = 20_000
MOST_WEIGHTS = 256  # On larger layers, tket and Cirq take many seconds.

GENERAL = ["Qiskit", "tket", "Cirq"]
COLUMNS = ["qrbm", *GENERAL, "Swap network", "Qiskit on our logical"]


@dataclass(frozen=True)
class Attempt:
    seconds: float
    circuit: cirq.Circuit
    signal: float


def random_layer(n, m, seed=0):
    rng = np.random.default_rng([n, m, seed])
    layer = qrbm.RotationLayer(rng.normal(0, 0.7, (n, m)), rng.normal(0, 1, m))
    return layer, rng.beta(0.3, 0.3, n)


def ours(source, x, target):
    """From a network to one ready circuit, with nothing left over from an earlier compile."""
    one_qubit.merge.cache_clear()
    vars(target.native_gate).pop("blocks", None)
    start = process_time()
    (circuit,) = qrbm.compile(source, target).circuits(x)
    return Attempt(process_time() - start, circuit, 1.0)


def signal(template, target):
    budget = estimate(template, target)
    return Forecast(LADDER, budget.reaching, budget.misread).signal.mean()


def checked(outputs, target, expected):
    attempts = []
    for seconds, output in outputs:
        template = as_template(output, target)
        circuit = as_circuit(template, target)
        np.testing.assert_allclose(marginals(circuit), expected, atol=1e-3)
        attempts.append(Attempt(seconds, circuit, signal(template, target)))
    return attempts


def attempts(layer, x, target):
    """Every compiler's attempts at one layer, each checked against the exact outputs."""
    program = qrbm.compile(layer, target)
    (textbook,), (logical,) = program.circuits(x, "textbook"), program.circuits(x, "logical")
    orders = peers.gate_orders(textbook)
    outputs = {
        "Qiskit": [out for circuit in orders for out in peers.with_qiskit(circuit, target)],
        "Qiskit on our logical": peers.with_qiskit(logical, target),
    }
    if np.prod(layer.shape) <= MOST_WEIGHTS:
        outputs["tket"] = peers.with_tket(textbook, target)
        outputs["Cirq"] = peers.with_cirq(textbook, target)
    if layer.kind == "rotation" and (by_hand := peers.swap_network(layer, x, target)):
        outputs["Swap network"] = [(0, by_hand)]
    expected = layer.probabilities(x)[0]
    found = {name: checked(made, target, expected) for name, made in outputs.items()}
    found["qrbm"] = [ours(layer, x, target) for _ in range(5)]
    np.testing.assert_allclose(marginals(found["qrbm"][0].circuit), expected, atol=1e-6)
    return found


def costs(layer, x, target):
    """Each compiler's fewest gates, least depth and median milliseconds."""
    return {
        name: (
            *np.min([gates_and_depth(attempt.circuit) for attempt in made], axis=0).tolist(),
            1000 * median(attempt.seconds for attempt in made),
        )
        for name, made in attempts(layer, x, target).items()
    }


def rotation_costs(target, shapes):
    """Inputs are 0 or 1, which no compiler exploits, so that wide outputs can be checked."""
    for n, m in shapes:
        layer, x = random_layer(n, m)
        yield f"{n}×{m}", costs(layer, x.round(), target)


def product_costs(target, sizes):
    """All visibles but the last three are 1, for the same reason."""
    for n in sizes:
        x = np.random.default_rng(n).random(n)
        phases = np.append(np.full(n - 3, np.pi / 2), [1.2, 1.0, 1.3])
        layer = qrbm.ProductLayer((phases - np.arcsin(np.sqrt(x)))[:, None])
        yield f"{n}×1 product", costs(layer, x, target)


def distances(target, layers):
    """Mean total variation distance on the virtual machine, of each compiler's best attempt."""
    rng = np.random.default_rng(0)
    for n, m in NOISY_SHAPES:
        found = {name: [] for name in [*COLUMNS, "Shot noise"]}
        for seed in range(layers):
            made = attempts(*random_layer(n, m, seed), target)
            noisy = {
                name: distribution(max(tries, key=lambda t: t.signal).circuit, target.noise_model())
                for name, tries in made.items()
            }
            exact = noisy["Shot noise"] = distribution(made["qrbm"][0].circuit)
            for name, (outcomes,) in noisy.items():
                counts = rng.multinomial(SHOTS, outcomes / outcomes.sum())
                found[name].append(abs(counts / SHOTS - exact).sum() / 2)
        yield f"{n}×{m}", {name: float(np.mean(values)) for name, values in found.items()}


def ratios(rows, against=GENERAL):
    """The best of those compilers' figure over ours: its geometric mean, and its least."""
    rows = [row for row in rows if against[0] in row]
    each = [min(row[name] for name in against if name in row) / row["qrbm"] for row in rows]
    return geometric_mean(each), min(each)
