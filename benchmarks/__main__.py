"""Joint circuits against Qiskit, tket and Cirq: python -m benchmarks [PLOT.png]."""

import sys
from math import nan

from matplotlib.figure import Figure

import qrbm_compile as qrbm
from benchmarks import compare, studies
from benchmarks.tables import number, table

MEASURES = ["Two-qubit gates", "Two-qubit depth", "Compile time, ms"]


def benchmark(name, shapes, layers, product_units=()):
    target = qrbm.load_target(name)
    rotation = dict(compare.rotation_costs(target, shapes))
    every = rotation | dict(compare.product_costs(target, product_units))
    table(f"{name}: two-qubit gates (depth)", every, compare.COLUMNS, lambda c: f"{c[0]} ({c[1]})")
    table(f"{name}: compile time, ms", every, compare.COLUMNS[:4], lambda c: number(c[2]))
    results = {
        measure: {
            shape: {who: c[index] for who, c in row.items()} for shape, row in rotation.items()
        }
        for index, measure in enumerate(MEASURES)
    }
    results["Total variation distance"] = distances = dict(compare.distances(target, layers))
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


def main():
    willow = benchmark("willow_pink", compare.SHAPES, layers=10, product_units=(4, 8, 16, 32))
    plot(willow, sys.argv[1] if sys.argv[1:] else "docs/images/benchmarks.png")
    benchmark("weber", compare.SHAPES[:7], layers=4)  # Remaking the peers' gates is slow.
    table("Dead couplers", studies.dead_couplers())
    table("Boltzmann machines: two-qubit gates", studies.boltzmann())
    table("Frames on joint circuits: total variation distance", studies.frames())


if __name__ == "__main__":
    main()
