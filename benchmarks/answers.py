"""Trained classifiers on Google's chips: mitigation, error bars, frames and compile time.

python -m benchmarks.answers
"""

import warnings
from itertools import product
from statistics import median
from time import process_time

import qrbm_compile as qrbm
from benchmarks import peers
from benchmarks.models import trained
from benchmarks.tables import table
from qrbm_compile.runtime import RunWarning

TARGETS = "willow_pink", "weber", "rainbow"
NEURONS = "rotation", "product"


def error(result, model):
    return abs(result.probabilities - model.exact).mean()


def mitigation():
    """Each mitigation at 1,000 shots, the default's choice, and the report's forecast."""
    for name, neuron, bands in product(TARGETS, NEURONS, (16, 64)):
        model = trained("gearbox", bands=bands, neuron=neuron)
        program, row = qrbm.compile(model.network, name), {}
        for choice in "none", "readout", "twins", None:
            try:
                result = qrbm.run(program, model.X, "qvm", mitigation=choice)
                row[choice or "default"] = error(result, model)
            except qrbm.QRBMError:  # The twins show no contrast.
                pass
        row["predicted"] = program.report(rows=len(model.X)).output_error
        yield f"{name}, {neuron}, {bands} bands", row


def error_bars():
    """The share of outputs within two standard errors, and the mean bar over the mean error."""
    for name, neuron in product(TARGETS, NEURONS):
        row = {}
        for hidden, shots in product(((), (8,)), (1000, 100_000)):
            model = trained("gearbox", bands=16, neuron=neuron, hidden_layer_sizes=hidden)
            result = qrbm.run(qrbm.compile(model.network, name), model.X, "qvm", shots)
            covered = abs(result.probabilities - model.exact) <= 2 * result.stderr
            column = f"{'-'.join(map(str, model.network.sizes))}, {shots:,} shots"
            row[column] = 100 * covered.mean(), result.stderr.mean() / error(result, model)
        yield f"{name}, {neuron}", row


def frames():
    """The error at 10,000 shots, and the price, without Pauli frames and with them."""
    model = trained("gearbox", bands=16)
    for name in TARGETS:
        row = {}
        for twirl in False, True, None:
            program = qrbm.compile(model.network, name, twirl=twirl)
            result = qrbm.run(program, model.X, "qvm", 10_000)
            row[f"twirl={twirl}"] = error(result, model), result.cost
        yield name, row


def compile_time():
    """Milliseconds to all ready circuits of a row. Qiskit gets the joint textbook circuit."""
    target = qrbm.load_target("willow_pink")
    for bands in 16, 32, 64:
        network, X, _ = trained("gearbox", bands=bands)
        ours = []
        for _ in range(5):
            start = process_time()
            qrbm.compile(network, target).circuits(X[0])
            ours.append(process_time() - start)
        (textbook,) = qrbm.compile(network, target, joint=True).circuits(X[0], "textbook")
        theirs = [seconds for seconds, _ in peers.with_qiskit(textbook, target)]
        yield f"{bands} bands", {"qrbm": 1000 * median(ours), "Qiskit": 1000 * median(theirs)}


def main():
    warnings.simplefilter("ignore", RunWarning)
    table("Compile time, ms", compile_time())
    columns = ["none", "readout", "twins", "default", "predicted"]
    table("Mitigation: output error", mitigation(), columns, "{:.3f}".format)
    table("Frames: output error (seconds)", frames(), cell="{0[0]:.4f} ({0[1]:,.0f})".format)
    table("Error bars: coverage (size)", error_bars(), cell="{0[0]:.0f}% ({0[1]:.1f}×)".format)


if __name__ == "__main__":
    main()
