"""Joint circuits against Qiskit, tket and Cirq: python -m benchmarks [PLOT.png]."""

import os
import sys
from math import nan

for pool in "OMP", "OPENBLAS", "RAYON":  # One thread each, set before the libraries load.
    os.environ[f"{pool}_NUM_THREADS"] = "1"

from matplotlib.figure import Figure  # noqa: E402

import qrbm_compile as qrbm  # noqa: E402
from benchmarks import compare, studies  # noqa: E402
from benchmarks.tables import number, table  # noqa: E402

MEASURES = ["Two-qubit gates", "Two-qubit depth", "Compile time, ms"]


def benchmark(name):
    target = qrbm.load_target(name)
    rotation = dict(compare.rotation_costs(target))
    every = rotation | dict(compare.product_costs(target))
    table(f"{name}: two-qubit gates (depth)", every, compare.COLUMNS, lambda c: f"{c[0]} ({c[1]})")
    table(f"{name}: compile time, ms", every, compare.COLUMNS[:4], lambda c: number(c[2]))
    results = {
        measure: {
            shape: {who: c[index] for who, c in row.items()} for shape, row in rotation.items()
        }
        for index, measure in enumerate(MEASURES)
    }
    results["Total variation distance"] = distances = dict(compare.distances(target))
    table(f"{name}: total variation distance", distances, cell="{:.3f}".format)

    rivals = {"Best general compiler": compare.GENERAL} | {n: [n] for n in compare.COLUMNS[4:]}
    summary = {
        measure: {
            label: compare.ratios(rows.values(), names)
            for label, names in rivals.items()
            if measure != MEASURES[2] or names is compare.GENERAL
        }
        for measure, rows in results.items()
    }
    table(
        f"{name}: their figure over ours (least)",
        summary,
        cell=lambda r: f"{r[0]:.2f}× ({r[1]:.2f}×)",
    )
    return results


def plot(results, path):
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    for axes, (measure, rows) in zip(figure.subplots(2, 2).flat, results.items(), strict=True):
        names = compare.GENERAL if measure == MEASURES[2] else compare.COLUMNS[1:]
        for name, marker in zip(names, "osD^v", strict=False):
            ratios = [row.get(name, nan) / row["qrbm"] for row in rows.values()]
            axes.plot(list(rows), ratios, marker, label=name)
        axes.axhline(1, color="black")
        axes.axhline(2, color="grey", linestyle=":")
        axes.set(title=measure.removesuffix(", ms"), ylabel="theirs / ours")
        axes.set(**{"yscale": "log"} if measure == MEASURES[2] else {"ylim": (0, None)})
        axes.tick_params(axis="x", labelsize=8)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("RotationLayer on willow_pink: above the black line, qrbm-compile wins")
    figure.savefig(path, dpi=100)


plot(benchmark("willow_pink"), sys.argv[1] if sys.argv[1:] else "docs/images/benchmarks.png")
benchmark("weber")
table("Dead couplers", studies.dead_couplers())
table("Frames on joint circuits: total variation distance", studies.frames())
table("Boltzmann machines: two-qubit gates", studies.boltzmann())
