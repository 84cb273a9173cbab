"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

DataArgument = Annotated[
    Path, Argument(metavar="DATA", help="An .npz file, a table, or a folder of recordings.")
]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A file from `qrbm train`.")]

SeedOption = Annotated[
    int, Option("--seed", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
WindowOption = Annotated[
    int | None,
    Option("--window", min=2, help="Cut recordings into windows of this many samples."),
]
ChannelOption = Annotated[
    str | None,
    Option("--channel", help="The column or variable of a recording: a name, or a number from 1."),
]
LabelOption = Annotated[
    str | None,
    Option("--label", metavar="COLUMN", help="The column of classes: a name, or a number from 1."),
]
IgnoreOption = Annotated[
    list[str] | None,
    Option("--ignore", metavar="COLUMN", help="A column to leave out. Repeatable."),
]
ClippingOption = Annotated[
    bool,
    Option("--allow-clipping", help="Go on even if most of DATA lies outside the training range."),
]


class Neuron(StrEnum):
    rotation = "rotation"
    product = "product"


class StageName(StrEnum):
    textbook = "textbook"
    logical = "logical"
    routed = "routed"
    native = "native"


class BackendName(StrEnum):
    exact = "exact"
    simulator = "simulator"
    qvm = "qvm"
    engine = "engine"


TargetOption = Annotated[
    str, Option("--target", help="A name from `qrbm targets`, or the path of a target file.")
]
MaxQubitsOption = Annotated[
    int | None,
    Option("--max-qubits", min=2, help="Split layers into circuits of at most this width."),
]
ExcludeOption = Annotated[
    list[str] | None,
    Option(
        "--exclude", help="Keep off a qubit, as in 4,5, or a coupler, as in 4,5-4,6. Repeatable."
    ),
]
QubitsOption = Annotated[
    list[str] | None,
    Option("--qubits", help='Use only these qubits, as in "4,5 4,6 5,5". Repeatable.'),
]
PlotOption = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Save a picture: .png, .svg or .pdf.")
]


def _tolerance(text: str) -> float | str:
    try:
        return "auto" if str(text).lower() == "auto" else float(text)
    except ValueError:
        raise BadParameter(f"{text!r} is neither a number nor auto.") from None


ToleranceOption = Annotated[
    Any,
    Option(
        "--tolerance",
        parser=_tolerance,
        metavar="NUMBER|auto",
        help="The distance from its distribution that an RBM may trade for gates. "
        "auto errs least under the target's noise.",
    ),
]
BackendOption = Annotated[
    BackendName,
    Option(
        "--backend",
        case_sensitive=False,
        help="exact uses no circuits, simulator no noise, qvm the target's noise, "
        "engine a Google processor.",
    ),
]
ShotsOption = Annotated[int, Option("--shots", min=1, help="Shots per circuit.")]
WorkersOption = Annotated[
    int | None,
    Option("--workers", min=1, help="Processes that simulate. Default: all cores for a long run."),
]
ResultOption = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="An .npz file for the results and raw samples."),
]
