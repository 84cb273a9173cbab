"""`qrbm inspect`: what a model, or a mere shape, costs on one target or several."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

import qrbm_compile as qrbm
from qrbm_compile.cli import options
from qrbm_compile.cli.console import print_json, stderr, stdout
from qrbm_compile.cli.generative import to_compile
from qrbm_compile.errors import QRBMError, prefixed
from qrbm_compile.support.blocks import as_text
from qrbm_compile.support.choices import Mitigation, Neuron, Stage

if TYPE_CHECKING:
    from qrbm_compile.output.report import Report

_SHAPE = re.compile(r"\d{1,12}(\s*[-–x×,]\s*\d{1,12})*", re.IGNORECASE)


def inspect(
    *,
    subject: Annotated[
        str, Argument(metavar="MODEL|SHAPE", help="A model file, or layer sizes such as 16-8-4.")
    ],
    targets: options.TargetsOption = None,
    neuron: Annotated[
        Neuron | None,
        Option(
            case_sensitive=False, help="For a SHAPE. The paper's is product. Default: rotation."
        ),
    ] = None,
    boltzmann: Annotated[
        bool, Option("--boltzmann", help="Take a SHAPE of two sizes as a Boltzmann machine.")
    ] = False,
    compiling: options.CompileOptions,
    tolerance: options.ToleranceOption = 0.0,
    circuit: Annotated[
        Stage | None,
        Option(case_sensitive=False, help="Print this stage's circuit, or save it to --plot."),
    ] = None,
    plot: options.PlotOption = None,
    layer: Annotated[
        int | None, Option(min=1, help="Draw only this layer, counted from 1.")
    ] = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Show what a model costs on a chip, and how far it will err. Repeat --target to compare."""
    loaded = _model(subject, neuron, boltzmann=boltzmann, tolerance=tolerance)
    if circuit and as_json and not plot:
        raise QRBMError("With --json, a circuit needs a file: add --plot FILE.pdf, say.")
    network = to_compile(loaded, compiling.joint)
    model = loaded if network is loaded.network else qrbm.Model(network)
    targets, reports = targets or [options.DEFAULT_TARGET], []
    for target in targets:
        with prefixed(target) if len(targets) > 1 else nullcontext():
            program = qrbm.compile(network, target, tolerance=tolerance, **vars(compiling))
            rows = 100 if network is loaded.network else 1
            mitigation = cast(Mitigation, loaded.mitigation or "auto")
            reports.append(program.report(rows=rows, mitigation=mitigation))
    if layer and layer > len(reports[0].layers):
        raise QRBMError(f"There is no layer {layer}: the last is {len(reports[0].layers)}.")
    if circuit and not plot:
        _print_circuits(reports, circuit, layer)
        return
    if plot:
        if circuit:
            _save_circuit(reports, circuit, layer, plot, overwrite)
        else:
            _save_map(reports, model, layer, plot, overwrite)
        stderr.out(f"Wrote {plot}.")
    _print_reports(reports, as_json=as_json)


def _model(
    subject: str, neuron: Neuron | None, *, boltzmann: bool, tolerance: object
) -> "qrbm.Model":
    from qrbm_compile.ir.kinds import of_shape

    if not _SHAPE.fullmatch(subject.strip()) or Path(subject[:255]).is_file():
        if neuron or boltzmann:
            raise QRBMError(f"--neuron and --boltzmann go with a shape like 16-8-4, not {subject}.")
        return qrbm.load(subject)
    sizes = [int(size) for size in re.findall(r"\d+", subject)]
    if len(sizes) < 2 or 0 in sizes:
        raise QRBMError(f"A shape is two or more sizes above 0, such as 16-8-4, not {subject}.")
    if boltzmann and (len(sizes) > 2 or neuron or tolerance):
        raise QRBMError(
            "--boltzmann takes two sizes, as in 8-3, and no --neuron. "
            "What a --tolerance saves depends on the weights, so that needs a model file."
        )
    return qrbm.Model(of_shape("boltzmann" if boltzmann else neuron or "rotation", sizes))


def _print_reports(reports: list["Report"], *, as_json: bool) -> None:
    from qrbm_compile.output.summary import compare

    if len(reports) == 1:
        print_json(reports[0].to_dict()) if as_json else stdout.out(str(reports[0]))
    elif as_json:
        print_json({"targets": [report.to_dict() for report in reports]})
    else:
        stdout.out(as_text(compare(reports)))


def _print_circuits(reports: list["Report"], stage: Stage, layer: int | None) -> None:
    from qrbm_compile.output.diagram import circuit_text
    from qrbm_compile.output.summary import caption, chosen_layers

    width = stdout.width if stdout.is_terminal else None
    drawings: list[str] = []
    for report, number, each in chosen_layers(reports, layer):
        drawing = circuit_text(each.commonest.group, stage, width=width)
        drawings += caption(report, number), drawing
    stdout.out("\n\n".join(drawings))


def _save_map(
    reports: list["Report"], model: "qrbm.Model", layer: int | None, path: Path, overwrite: bool
) -> None:
    from qrbm_compile.output.figures import check_picture_path, report_figure, save_figure

    check_picture_path(path, overwrite=overwrite)
    save_figure(report_figure(*reports, layer=layer, model=model), path, overwrite=overwrite)


def _save_circuit(
    reports: list["Report"], stage: Stage, layer: int | None, path: Path, overwrite: bool
) -> None:
    from qrbm_compile.output.circuit_figure import save_circuit
    from qrbm_compile.output.summary import chosen_layers

    (_, _, first), *others = chosen_layers(reports, layer)
    if others:
        raise QRBMError("A file holds one circuit. Give one --target, and choose a --layer.")
    save_circuit(first.commonest.group, stage, path, overwrite=overwrite)
