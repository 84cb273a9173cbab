"""The `qrbm` command. Each command imports the library when it runs, so that help is quick."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated

import typer

from qrbm_compile import __version__
from qrbm_compile.cli.compile import compile
from qrbm_compile.cli.console import stderr
from qrbm_compile.cli.demo import demo
from qrbm_compile.cli.inspect import inspect
from qrbm_compile.cli.options import StrictCommand, with_groups
from qrbm_compile.cli.run import run
from qrbm_compile.cli.sample import sample
from qrbm_compile.cli.status import cancel, status
from qrbm_compile.cli.targets import targets
from qrbm_compile.cli.train import train
from qrbm_compile.errors import QRBMError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Rich help takes three times as long to appear.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in demo, train, inspect, compile, run, sample, status, cancel, targets:
    app.command(cls=StrictCommand)(with_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"qrbm-compile {__version__}")
        raise typer.Exit


@app.callback()
def _qrbm(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train quantum restricted Boltzmann machines, compile them for a chip and run them."""


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit. A mistake that the user can mend is one line on standard error."""
    # Importing Cirq makes a million lasting objects, and collecting among them doubles its time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that drafts are cleaned up.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Class names come in any script.
    try:
        app(arguments, prog_name="qrbm")  # Typer itself ends quietly on Ctrl-C and a closed pipe.
    except (QRBMError, OSError, MemoryError) as error:
        stderr.print(f"Error: {_explain(error)}", soft_wrap=True)
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    return str(error)
