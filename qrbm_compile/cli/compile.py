"""`qrbm compile`: from a model file to a folder of circuits."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli import options
from qrbm_compile.cli.console import progress_bar, stderr, stdout, warnings_as_notes
from qrbm_compile.cli.generative import to_compile
from qrbm_compile.support.choices import FileFormat, Stage
from qrbm_compile.support.words import counted


def compile(
    *,
    model_file: options.ModelArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write.")],
    target: options.TargetOption = None,
    data: Annotated[
        Path | None, Option("--input", metavar="DATA", help="ChosenRows to write circuits for.")
    ] = None,
    format: Annotated[
        FileFormat,
        Option(case_sensitive=False, help="Cirq JSON, OpenQASM, or Quantum Engine's protobufs."),
    ] = "cirq",
    stage: Annotated[Stage, Option(case_sensitive=False, help="How far to compile.")] = "native",
    sweep: Annotated[
        bool, Option("--sweep", help="Write templates and sweeps, not a file per circuit.")
    ] = False,
    frames: Annotated[
        bool, Option("--frames", help="Write every Pauli frame of a circuit, not only the first.")
    ] = False,
    shots: Annotated[int, Option(min=1, help="The repetitions in a proto sweep.")] = 1000,
    compiling: options.CompileOptions,
    tolerance: options.ToleranceOption = 0.0,
    channel: options.ChannelOption = None,
    allow_clipping: options.ClippingOption = False,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Write the circuits of MODEL to a folder, with a manifest.

    With --input the circuits are ready to run. Without, they are templates with symbols.
    """
    from qrbm_compile.output.export import check_folder, export
    from qrbm_compile.output.manifest import NAME

    model, X = qrbm.load(model_file), None
    check_folder(output, overwrite=overwrite)
    if data is not None:
        model.network.as_network()  # A machine refuses before the data is read.
        with warnings_as_notes():
            dataset = qrbm.read_data_for(model, data, channel=channel)
        X = dataset.inputs_for(model, allow_clipping=allow_clipping)
    network = model.network if data else to_compile(model, compiling.joint)
    X = X if network is model.network else model.prior
    target = target or options.DEFAULT_TARGET
    program = qrbm.compile(network, target, tolerance=tolerance, **vars(compiling))
    with progress_bar("Circuits") as progress:
        files = export(
            program,
            output,
            X,
            format=format,
            stage=stage,
            sweep=sweep,
            frames=frames,
            shots=shots,
            classes=model.classes,
            overwrite=overwrite,
            progress=progress,
        )
    contents = Counter(entry["content"] for entry in files)
    written = " and ".join(counted(count, f"{kind} file") for kind, count in contents.items())
    lines = [f"Wrote {written} for {program.target.name}. {output / NAME} explains them."]
    if "values" in contents:
        lines.append("Templates have symbols for their angles. --input DATA gives ready circuits.")
    if any(entry["exact_inputs"] for entry in files):
        lines.append("Layers after the first take the exact outputs of the one before as inputs.")
    stdout.out("\n".join(lines))
    for warning in program.report().warnings:
        stderr.out(f"Warning: {warning}")
