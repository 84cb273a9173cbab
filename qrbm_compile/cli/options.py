"""Arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Argument, BadParameter, Option

from qrbm_compile.errors import QRBMError

DEFAULT_TARGET = "willow_pink"
DEFAULT_SHOTS = 1000

BackendName = Literal["exact", "simulator", "qvm", "engine"]
Value = TypeVar("Value")

DataArgument = Annotated[
    Path, Argument(metavar="DATA", help="An .npz file, a table, or a folder of recordings.")
]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A file from `qrbm train`.")]

SeedOption = Annotated[
    int, Option("--seed", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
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

TargetsOption = Annotated[
    list[str] | None,
    Option(
        "--target",
        metavar="TARGET",
        help=f"A name from `qrbm targets`, or a target file. Default: {DEFAULT_TARGET}.",
    ),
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
ShotsOption = Annotated[
    list[int] | None,
    Option("--shots", metavar="COUNT", min=1, help=f"Shots per circuit. Default: {DEFAULT_SHOTS}."),
]
WorkersOption = Annotated[
    int | None,
    Option("--workers", min=1, help="The most cores that simulate. Default: all."),
]
ResultOption = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="An .npz file for the results and raw samples."),
]


@dataclass(frozen=True)
class ChipOptions:
    """The options of `compile` that say which qubits a circuit may take."""

    max_qubits: Annotated[
        int | None, Option(min=2, help="Split layers into circuits of at most this width.")
    ] = None
    qubits: Annotated[
        list[str] | None,
        Option(metavar="LIST", help='Use only these qubits, as in "4,5 4,6 5,5". Repeatable.'),
    ] = None
    exclude: Annotated[
        list[str] | None,
        Option(
            metavar="PART",
            help="Keep off a qubit, as in 4,5, or a coupler, as in 4,5-4,6. Repeatable.",
        ),
    ] = None


@dataclass(frozen=True)
class CompileOptions(ChipOptions):
    """With those that choose among a network's circuits."""

    joint: Annotated[
        bool | None,
        Option(
            show_default=False,
            help="Keep the units' joint distribution, or only each one's probability, which errs "
            "far less. Default: as the model says.",
        ),
    ] = None
    twirl: Annotated[
        bool | None,
        Option(
            show_default=False,
            help="Share shots among four Pauli frames, which cancel coherent errors and take more "
            "processor time. Default: with --no-joint.",
        ),
    ] = None


def once(values: list[Value] | None, option: str, default: Value) -> Value:
    """The value of an option that other commands take several times."""
    if values and len(values) > 1:
        raise QRBMError(f"{option} is given {len(values)} times, and this takes it once.")
    return values[0] if values else default


def given(**options: Any) -> dict[str, Any]:
    """The options that are set. The others are left to the library's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with the fields of each dataclass parameter as options."""
    groups: dict[str, Any] = {}
    options: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            options += signature(groups[name]).parameters.values()
        else:
            options.append(parameter)

    @wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{x.name: values.pop(x.name) for x in fields(group)})
        command(**values)

    call.__signature__ = Signature([x.replace(kind=x.KEYWORD_ONLY) for x in options])  # type: ignore[attr-defined]
    return call
