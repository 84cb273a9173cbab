"""`qrbm status` and `qrbm cancel`: a run that is recorded in a folder."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from qrbm_compile.cli.console import print_json, stdout
from qrbm_compile.cli.options import JsonOption

if TYPE_CHECKING:
    from qrbm_compile.runtime.engine import Status

FolderArgument = Annotated[Path, Argument(metavar="FOLDER", help="The folder of a run.")]


def status(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Show how a recorded run stands."""
    from qrbm_compile.runtime import engine

    _print_status(engine.status(folder), as_json)


def cancel(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Cancel the unfinished jobs of a run on Quantum Engine."""
    from qrbm_compile.runtime import engine

    _print_status(engine.cancel(folder), as_json)


def _print_status(found: "Status", as_json: bool) -> None:
    jobs = list(zip(found.jobs, found.states, strict=True))
    if as_json:
        reached = [{**asdict(job), "state": state} for job, state in jobs]
        print_json({**asdict(found.run), "finished": found.finished, "reached": reached})
    else:
        unfinished = (f"  {job.job_id}  {state}" for job, state in jobs if state != "done")
        stdout.out("\n".join([str(found), *unfinished]))
