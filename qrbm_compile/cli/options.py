"""Arguments and options that several commands share."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option
from typer.core import TyperCommand

from qrbm_compile.errors import QRBMError

DEFAULT_TARGET = "willow_pink"
DEFAULT_SHOTS = 1000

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
    Option(
        "--allow-clipping",
        help="Go on with rows that are constant, mostly gaps or far outside the training range.",
    ),
]

_TARGET_HELP = (
    "A name from `qrbm targets`, a snapshot of IBM's such as fake_fez, or a target file. "
    f"Default: {DEFAULT_TARGET}."
)
TargetsOption = Annotated[list[str] | None, Option("--target", metavar="TARGET", help=_TARGET_HELP)]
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
TargetOption = Annotated[
    str | None,
    Option("--target", metavar="TARGET", help=_TARGET_HELP),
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
            "time on Google's chips. Default: with --no-joint, where they are worth their price.",
        ),
    ] = None


class StrictCommand(TyperCommand):
    """Refuses an option that is given twice, where Typer would keep the last without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, options = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(options).items():
            harmless = getattr(option, "is_flag", False) and not option.secondary_opts
            if times > 1 and not (option.multiple or harmless):
                name = " or ".join([max(option.opts, key=len), *option.secondary_opts])
                raise QRBMError(f"{name} is given {times} times, and this command takes it once.")
        return super().parse_args(ctx, args)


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
