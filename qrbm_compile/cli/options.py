"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
