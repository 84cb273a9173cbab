"""Pictures of a report and of a run, as Matplotlib figures that need no display."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any, Protocol

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Network
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.model.model import Model
from qrbm_compile.output.chip_map import draw_chip, key_entries, plain
from qrbm_compile.output.costs import TemplateReport
from qrbm_compile.output.report import Report
from qrbm_compile.output.summary import caption, chosen_layers, microseconds
from qrbm_compile.support.files import PathLike, atomic, check_writable
from qrbm_compile.support.words import counted, percent

SUFFIXES = ".png", ".svg", ".pdf"
MAX_PANELS = 12
MOST_POINTS = 5000
MOST_CLASSES_NAMED = 20

_KEY_COLUMNS = 4
_MARKERS = "os^D"
_BLUE = "#3b6ea5"


Run = Mapping[str, Any]  # One of the "runs" of a comparison.


class Estimates(Protocol):
    """What `run` returns."""

    @property
    def probabilities(self) -> Floats: ...
    @property
    def stderr(self) -> Floats: ...
    @property
    def layers(self) -> Sequence[Any]: ...
    @property
    def provenance(self) -> Mapping[str, object]: ...


def report_figure(*reports: Report, layer: int | None = None, model: object = None) -> Figure:
    """A panel for each layer of each report: the chip, gates by stage and the error budget.

    A tiled layer shows the first tile of its commonest template. `layer`, counted from 1, picks
    one layer. With the `model` that was compiled, a key names its features and classes.
    """
    panels = chosen_layers(reports, layer)
    if not 1 <= len(panels) <= MAX_PANELS:
        raise QRBMError(f"A picture holds 1 to {MAX_PANELS} layers, not {len(panels)}. Pick one.")
    keys = [
        key_entries(each.commonest, _names(model, report.program.network, number))
        for report, number, each in panels
    ]
    heights = [7.4 + 0.2 * ceil(len(key) / _KEY_COLUMNS) for key in keys]
    figure = Figure(figsize=(13, sum(heights)), layout="constrained")
    subfigures = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for panel, key, (report, number, each) in zip(subfigures, keys, panels, strict=True):
        template = each.commonest
        panel.suptitle(plain(caption(report, number), 120), parse_math=False)
        axes = panel.subplot_mosaic("cg;ce", width_ratios=(3, 1))
        draw_chip(axes["c"], template, report.target)
        _draw_gates(axes["g"], template)
        _draw_faults(axes["e"], template, typical=not report.target.calibrated)
        if key:
            style: Any = {"ncols": _KEY_COLUMNS, "fontsize": 9, "frameon": False}
            _as_typed(panel.legend(handles=key, loc="outside lower center", **style))
    return figure


def result_figure(
    model: object, X: ArrayLike, result: Estimates, *, confusion: ArrayLike | None = None
) -> Figure:
    """What `run` measured for the inputs `X`, against the model's exact outputs.

    `confusion` holds counts by true class (rows) and predicted class, in the model's order.
    """
    model = Model.of(model)
    exact = model.network.as_network().probabilities(X)
    if exact.shape != result.probabilities.shape:
        raise QRBMError(f"The result has shape {result.probabilities.shape}, not {exact.shape}.")
    names = [f"({n}) {plain(str(name))}" for n, name in enumerate(model.classes or (), start=1)]
    names = names or [f"h{unit}" for unit in range(exact.shape[1])]
    if confusion is not None and np.shape(confusion) != (len(names),) * 2:
        raise QRBMError(f"confusion must have {len(names)} rows and as many columns.")
    ran = ~np.isnan(result.probabilities).all(axis=1)
    if not ran.any():
        raise QRBMError("No row of this result was run, so there is nothing to draw.")
    count = 1 if confusion is None else 2
    figure = Figure(figsize=(6 * count, 5.4), layout="constrained")
    left_out = f"; {counted(int((~ran).sum()), 'row')} not run" * (not ran.all())
    figure.suptitle(_heading(result) + left_out, parse_math=False)
    axes = figure.subplots(1, count, squeeze=False)[0]
    _draw_outputs(axes[0], np.array([exact, result.probabilities, result.stderr])[:, ran], names)
    if confusion is not None:
        _draw_confusion(axes[1], np.array(confusion), names)
    return figure


def comparison_figure(comparison: Mapping[str, Any]) -> Figure:
    """Accuracy and output error against price, from the JSON object of a comparison.

    Each target, mitigation and rule for shots that was compared gets a line through its means
    over the seeds. Prices in different units get a row of panels each.
    """
    exact = comparison.get("exact_accuracy")
    score = "agreement" if exact is None else "accuracy"
    every = [
        run | {"rule": "auto" if run["shots"] == "auto" else "fixed shots"}
        for run in comparison["runs"]
    ]
    by_unit = _grouped(every, "unit")
    # The default mitigation changes with the shots, which must not break a target's line.
    settings = _grouped(every, "target", "shots", "budget", "seed")
    keys = ["target", "mitigation"] if len(settings) < len(every) else ["target"]
    keys += ["rule"] * (len(_grouped(every, "rule")) > 1)
    lines = list(_grouped(every, *keys))
    figure = Figure(figsize=(11, 4.4 * len(by_unit)), layout="constrained")
    rows = figure.subplots(len(by_unit), 2, squeeze=False)
    for (scores, errors), ((unit,), runs) in zip(rows, by_unit.items(), strict=True):
        handles = {}
        for line, own in _grouped(runs, *keys).items():
            number = lines.index(line)
            style = {"color": f"C{number % 10}", "marker": _MARKERS[number // 10 % len(_MARKERS)]}
            _draw_against_price(scores, own, score, style)
            name = ", ".join(map(plain, line))
            handles[name] = _draw_against_price(errors, own, "mean_error", style)
        _as_typed(errors.legend(handles.values(), handles.keys(), fontsize=9))
        for axes in scores, errors:
            _label_prices(axes, [run["cost"] for run in runs], unit)
        errors.set(ylabel="output error ± standard error", ylim=(0, None))
        scores.yaxis.set_major_formatter(PercentFormatter(1))
        if exact is None:
            scores.set_ylabel("agreement with exact evaluation")
        else:
            scores.set_ylabel("accuracy, with its 95% interval")
            scores.axhline(exact, color="0.5", linestyle=":")
            scores.set_title(f"Dotted: {exact:.1%}, evaluated exactly", fontsize=11)
    title = f"{counted(comparison['rows'], 'row')} on {plain(comparison['backend'])}"
    figure.suptitle(title, parse_math=False)
    return figure


def check_picture_path(path: PathLike, *, overwrite: bool = False) -> None:
    """Refuse a bad path before the work that the picture is to show."""
    if Path(path).suffix.lower() not in SUFFIXES or Path(path).is_dir():
        raise QRBMError(f"A picture goes in a .png, .svg or .pdf file, which {path} is not.")
    check_writable(path, overwrite=overwrite)


def save_figure(figure: Figure, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a figure. In SVG, text stays text, so that a viewer can show any script."""
    check_picture_path(path, overwrite=overwrite)
    with (
        atomic(path, overwrite=overwrite) as draft,
        matplotlib.rc_context({"svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Numbers tell such classes apart.
        figure.savefig(draft, format=Path(path).suffix[1:].lower(), dpi=110)


def _names(model: object, network: Network | BoltzmannMachine, layer: int) -> dict[str, str]:
    """The model's own words for the labels on a layer's map, such as {"v0": "petal length"}."""
    if model is None:
        return {}
    own = Model.of(model)
    if own.sizes != network.sizes:
        raise QRBMError(f"The report is of {network}, and not of {own.network}.")
    features = own.recipe.columns if layer == 1 and own.recipe.features == "none" else None
    classes = own.classes if layer == len(network.layers) else None
    names = {f"v{index}": name for index, name in enumerate(features or ())}
    return names | {f"h{index}": str(name) for index, name in enumerate(classes or ())}


def _heading(result: Estimates) -> str:
    backend, target = (plain(str(result.provenance[key])) for key in ("backend", "target"))
    shots = np.unique(result.layers[-1].shots)
    if not len(shots := shots[shots > 0]):
        return "Exact evaluation"
    fewest = f"{shots[0]:,} to " * (len(shots) > 1)
    return f"{backend} for {target}, {fewest}{counted(int(shots[-1]), 'shot')}"


def _as_typed(legend: Legend) -> None:
    """Keep Matplotlib from reading the dollar signs in users' names as mathematics."""
    for text in legend.get_texts():
        text.set_parse_math(False)


def _grouped(runs: Sequence[Run], *keys: str) -> dict[tuple[Any, ...], list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(run[key] for key in keys)].append(run)
    return groups


def _draw_against_price(axes: Axes, runs: list[Run], key: str, style: Mapping[str, Any]) -> Line2D:
    """Draw each run as a pale point with its error bar, and a line through the seeds' means."""
    for run in runs:
        low = high = value = run[key]
        if key == "accuracy":
            low, high = run["accuracy_interval"]
        elif key == "mean_error":
            low, high = value - run["mean_error_stderr"], value + run["mean_error_stderr"]
        axes.plot([run["cost"]] * 3, [low, value, high], markevery=[1], ms=3, alpha=0.4, **style)
    means = sorted(
        np.mean([(run["cost"], run[key]) for run in seeds], axis=0).tolist()
        for seeds in _grouped(runs, "shots", "budget").values()
    )
    return axes.plot(*np.transpose(means), **style)[0]


def _label_prices(axes: Axes, prices: Sequence[float], unit: str) -> None:
    axes.set_xlabel(f"price ({plain(unit)})", parse_math=False)
    if 0 < 10 * min(prices) <= max(prices):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.tick_params(which="minor", labelbottom=False)
    axes.xaxis.set_major_formatter(EngFormatter() if max(prices) > 10_000 else "{x:g}")


def _draw_gates(axes: Axes, template: TemplateReport) -> None:
    costs = {stage: counts.two_qubit_cost for stage, counts in template.stages.items()}
    _draw_bars(axes, list(costs), list(costs.values()), "{:,.0f}")
    axes.set_title("Two-qubit gates\ntextbook: their worth in CNOTs", fontsize=11)


def _draw_faults(axes: Axes, template: TemplateReport, *, typical: bool) -> None:
    faults, causes = template.faults, ["gates", "idling", "readout"]
    _draw_bars(axes, causes, [getattr(faults, cause) for cause in causes], "{:.3f}")
    axes.set_title(
        f"Faults per shot{', at typical error rates' * typical}\n"
        f"any fault: {percent(faults.error)} in {microseconds(faults.duration_ns)}",
        fontsize=11,
    )


def _draw_bars(axes: Axes, names: list[str], values: Sequence[float], style: str) -> None:
    axes.bar_label(axes.barh(names, values, color=_BLUE), fmt=style, padding=3)
    axes.set(xticks=[], xlim=(0, 1.25 * max(values) or 1), ylim=(len(names) - 0.5, -0.5))
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def _draw_outputs(axes: Axes, columns: Floats, names: list[str]) -> None:
    exact, measured, _ = columns
    step = -(-exact.size // MOST_POINTS)
    series = columns[:, ::step].transpose(2, 0, 1)
    named = len(names) <= len(matplotlib.rcParams["axes.prop_cycle"])
    points = [
        axes.errorbar(x, y, error, fmt="o", markersize=3, elinewidth=0.7, alpha=0.75)
        for x, y, error in (series if named else [np.hstack(list(series))])
    ]
    axes.axline((exact.mean(),) * 2, slope=1, color="0.6", linewidth=1, zorder=0)
    if named:
        _as_typed(axes.legend(points, names, loc="upper left", fontsize=9))
    axes.set(xlabel="exact output", ylabel="measured output ± standard error")
    shown = f", one row in {step:,} shown" * (step > 1)
    error = np.nanmean(abs(measured - exact))
    axes.set_title(f"{error:.4f} from exact on average{shown}", fontsize=11)


def _draw_confusion(axes: Axes, counts: Floats, names: list[str]) -> None:
    axes.imshow(counts, cmap="Blues", vmin=0, extent=(0.5, len(names) + 0.5, len(names) + 0.5, 0.5))
    axes.set(xlabel="predicted class", ylabel="true class")
    axes.set_title(f"{counts.trace():,} of {counted(counts.sum(), 'row')} right", fontsize=11)
    if len(names) > MOST_CLASSES_NAMED:
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(integer=True))
        return
    numbers, size = range(1, len(names) + 1), min(10, 130 / len(names))
    axes.set_xticks(numbers, [f"({number})" for number in numbers], fontsize=size)
    axes.set_yticks(numbers, names, parse_math=False, fontsize=size)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        axes.text(column + 1, row + 1, f"{count}", ha="center", va="center", c=colour, size=size)
