"""Accuracy against seconds on IBM's snapshots, and what each of our methods adds.

    python -m benchmarks.price [--previous CHECKOUT] [--plot PLOT.png]

With a checkout of release 0.2.0, the methods are added one by one to the model that it trains.
"""

import argparse
import warnings
from bisect import bisect_right
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from qiskit.circuit import ParameterVector
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeKingston

import qrbm_compile as qrbm
from benchmarks import aer, ibm, models
from benchmarks.tables import table
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.stages import copies
from qrbm_compile.runtime import RunWarning
from qrbm_compile.target.price import JobSize

# The options of training, the prices in seconds, and those at which ours also runs under Aer.
CASES = {
    "gearbox": ({"bands": 64, "fan_in": 8}, (2.25, 2.5, 3, 5, 10, 30, 100), (2.5, 3, 5)),
    "digits": ({"fan_in": 16}, (3, 5, 10, 20, 50, 150, 500), (10,)),
}
ANSWERS, AER_ANSWERS = 1200, 450  # A run is repeated until it has answered so many rows.
MOST_WIRES = 8  # A row then takes Aer half a second, and four times that for each further wire.
MOST_WEIGHTS = 32  # With more, any one circuit of Qiskit's for the whole layer is too wide.
GOAL = 94.5


def qiskit_circuit(model, units, backend):
    """For Qiskit's circuit of these units: its nanoseconds, each unit's readout error, and its
    chance of reading 1 in each row."""
    (layer,) = model.network.layers
    inputs = np.flatnonzero(layer.weights[:, units].any(axis=1))
    piece = qrbm.RotationLayer(layer.weights[np.ix_(inputs, units)], layer.bias[units])
    turns = ParameterVector("x", len(inputs))
    circuit = aer.scheduled(ibm.best(ibm.with_qiskit(piece, turns, backend), backend), backend)
    values = dict(zip(turns, ibm.turns_of(model.X[:, inputs]).T, strict=True))
    outcomes = aer.distributions(circuit, backend, values, MOST_WIRES)
    ones = [
        outcomes.take(1, 1 + j).reshape(len(model.X), -1).sum(axis=1) for j in range(len(units))
    ]
    ends = {step.clbits[0]: step.qubits[0] for step in circuit.data if step.name == "measure"}
    qubits = [circuit.find_bit(ends[bit]).index for bit in circuit.clbits]
    misread = [backend.target["measure"][(qubit,)].error for qubit in qubits]
    return 1e9 * circuit.estimate_duration(backend.target), misread, np.transpose(ones)


def with_qiskit(model, backend, prices, *, joint):
    """In one job, with as many shots as the price buys, and with readout corrected."""
    units, rng = np.arange(model.network.sizes[-1]), np.random.default_rng(0)
    found = [qiskit_circuit(model, own, backend) for own in ([units] if joint else units[:, None])]
    durations, misread, ones = zip(*found, strict=True)
    misread, ones = np.hstack(misread), np.hstack(ones).clip(0, 1)
    price = qrbm.load_target(backend).price
    per_shot = sum(price.of(JobSize(0, 0, ns, 0, 0, rows=len(model.X))) for ns in durations)
    for seconds in prices:
        if shots := int((seconds - price.per_job) / per_shot):
            measured = rng.binomial(shots, ones, (200, *ones.shape)) / shots
            tie_breaks = 1e-9 * rng.random(measured.shape)
            yield seconds, model.accuracy((measured - misread) / (1 - 2 * misread) + tie_breaks)


def with_qrbm(model, backend, prices, *, most_copies=None, automatic=True, under_aer=False):
    """With the price as its budget, or else with fixed shots and only readout corrected."""
    width = 1 + model.network.layers[0].fan_in.max()
    program = qrbm.compile(model.network, backend, most_copies and most_copies * width)
    sampler, answers = (aer.Sampler(backend), AER_ANSWERS) if under_aer else ("qvm", ANSWERS)
    for seconds in prices:
        options = {"shots": "auto", "budget": seconds}
        if not automatic:
            options = {"shots": shots_for(program, len(model.X), seconds), "mitigation": "readout"}
        seeds = range(-(-answers // len(model.X)))
        try:
            runs = [qrbm.run(program, model.X, sampler, seed=seed, **options) for seed in seeds]
        except qrbm.QRBMError as error:
            if options["shots"] and "is too small" not in str(error):
                raise
            continue
        assert max(run.cost for run in runs) <= seconds
        yield seconds, model.accuracy(np.array([run.probabilities for run in runs]))


def shots_for(program, rows, seconds):
    """The most fixed shots that this price buys."""

    def cost(shots):
        return qrbm.plan(program, rows, shots, mitigation="readout").cost

    return bisect_right(range(1, 2**12), seconds, key=cost)


def qiskit_ways(model, backend, prices):
    """Its accuracies with a circuit for each unit, and with its better way at each price."""
    apart = dict(with_qiskit(model, backend, prices, joint=False))
    if model.network.layers[0].fan_in.sum() > MOST_WEIGHTS:
        return apart, apart
    try:
        whole = list(with_qiskit(model, backend, prices, joint=True))
    except aer.TooWide:
        whole = list(with_qiskit(with_own_visibles(model), backend, prices, joint=True))
    return apart, {seconds: max(accuracy, apart.get(seconds, 0)) for seconds, accuracy in whole}


def with_own_visibles(model):
    """The same classifier with a copy of its inputs for each unit, which saves Qiskit routing."""
    (layer,) = model.network.layers
    units, inputs = np.nonzero(layer.weights.T)
    weights = layer.weights[inputs] * np.eye(layer.shape[1])[units]
    network = qrbm.Network([qrbm.RotationLayer(weights, layer.bias)])
    return model._replace(network=network, X=model.X[:, inputs])


def methods(model, backend, prices):
    """Each curve adds one method to the one before. `max_qubits` limits the copies."""
    (group,) = qrbm.compile(model.network, backend).groups
    chip = Chip(qrbm.load_target(backend))
    one_by_one = len(list(copies(group.stages.construction, chip, twirl=False)))
    steps = {"Fewer gates": 1, "Units side by side": min(model.network.sizes[-1], one_by_one)}
    if one_by_one > model.network.sizes[-1]:
        steps["Rows side by side"] = one_by_one
    fixed = partial(with_qrbm, model, backend, prices, automatic=False)
    for name, most in (steps | {"Dense packing": None}).items():
        yield name, dict(fixed(most_copies=most))


def curves(data, previous, kingston, fez):
    """The name of each curve, its model, and its accuracy by price."""
    options, prices, aer_prices = CASES[data]
    if previous:
        model = models.by_previous_release(previous, data, **options)[0]
        apart, best = qiskit_ways(model, kingston, prices)
        yield "Qiskit, 0.2.0's training", model, best
        if apart != best:
            yield "Qiskit with a circuit for each unit", model, apart
        yield from ((name, model, curve) for name, curve in methods(model, kingston, prices))
        yield "qrbm, 0.2.0's training", model, dict(with_qrbm(model, kingston, prices))
    model = models.trained(data, **options)
    chips = {"": kingston} | ({" on Fez": fez} if data == "digits" else {})
    for suffix, backend in chips.items():
        yield f"Qiskit{suffix}", model, qiskit_ways(model, backend, prices)[1]
        yield f"qrbm{suffix}", model, dict(with_qrbm(model, backend, prices))
    yield "qrbm under Aer", model, dict(with_qrbm(model, kingston, aer_prices, under_aer=True))


def seconds_to_goal(curve):
    """Where the curve last rises through the goal, by interpolation."""
    seconds, accuracies = np.array(list(curve.items())).T
    below = np.flatnonzero(accuracies < GOAL)
    if not len(below):
        return f"≤ {seconds[0]:g}"
    if below[-1] == len(seconds) - 1:
        return f"> {seconds[-1]:g}"
    around = slice(below[-1], below[-1] + 2)
    return f"{np.exp(np.interp(GOAL, accuracies[around], np.log(seconds[around]))):.3g}"


def plot(results, path):
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    styles = {"Qiskit": "C1", "qrbm": "C0"}
    steps = {"Fewer gates": "C3", "Units side by side": "C4", "Rows side by side": "C2"}
    steps |= {"Dense packing": "C9"}
    for axes, (data, found) in zip(figure.subplots(1, 2), results.items(), strict=True):
        for name, _, curve in found:
            points, compiler = (list(curve), list(curve.values())), name.split(",")[0]
            if name in steps:
                label = (
                    "Our circuit for each unit" if name == "Fewer gates" else f"+ {name.lower()}"
                )
                axes.plot(*points, ":", color=steps[name], label=label)
            elif compiler in styles:
                line = "o-" if name == compiler else "--"
                axes.plot(*points, line, color=styles[compiler], label=name, linewidth=2)
            elif "Aer" in name:
                axes.plot(*points, "kx", label=name)
        model = found[-1][1]
        axes.axhline(model.accuracy(model.exact), color="grey", linewidth=1, label="Exact")
        axes.set(xscale="log", ylim=(75, 100), xlabel="Seconds, by IBM's formula")
        axes.set(title=f"{data.capitalize()}, {len(model.X)} test rows", ylabel="Accuracy, %")
        axes.set_xticks(CASES[data][1][1:], map("{:g}".format, CASES[data][1][1:]))
        axes.minorticks_off()
    figure.axes[0].legend(loc="lower right")
    figure.suptitle("Accuracy at equal price, under the noise of IBM's snapshot of Kingston")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--previous", help="the folder of a checkout of release 0.2.0")
    parser.add_argument("--plot", default="docs/images/price.png")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", RunWarning)
    backends, results = (FakeKingston(), FakeFez()), {}
    for data in CASES:
        results[data], rows = list(curves(data, arguments.previous, *backends)), {}
        for name, model, curve in results[data]:
            rows[name] = {f"{seconds:g} s": f"{value:.1f}" for seconds, value in curve.items()}
            rows[name]["Exact"] = f"{model.accuracy(model.exact):.1f}"
            rows[name][f"Seconds to {GOAL}%"] = seconds_to_goal(curve)
        columns = [f"{seconds:g} s" for seconds in CASES[data][1]]
        table(f"{data}: accuracy, %", rows, [*columns, "Exact", f"Seconds to {GOAL}%"], str)
    plot(results, arguments.plot)


if __name__ == "__main__":
    main()
