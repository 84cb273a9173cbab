"""`qrbm status` and `qrbm cancel`: a run that is recorded in a folder."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from qrbm_compile.cli.console import print_json, stdout
from qrbm_compile.cli.options import JsonOption

if TYPE_CHECKING:
    from qrbm_compile.runtime.control import Status

FolderArgument = Annotated[Path, Argument(metavar="FOLDER", help="The folder of a run.")]
BackendOption = Annotated[
    str | None,
    Option(metavar="FILE.py:NAME", help="The run's backend, if its file has changed or moved."),
]


def status(
    folder: FolderArgument, backend: BackendOption = None, as_json: JsonOption = False
) -> None:
    """Show how a recorded run stands."""
    from qrbm_compile.runtime import control

    _print_status(control.status(folder, _connected(backend)), as_json)


def cancel(
    folder: FolderArgument, backend: BackendOption = None, as_json: JsonOption = False
) -> None:
    """Cancel the unfinished jobs of a recorded run. It can be resumed."""
    from qrbm_compile.runtime import control

    _print_status(control.cancel(folder, _connected(backend)), as_json)


def _connected(name: str | None) -> Any:
    from qrbm_compile.runtime.providers.resolve import connect

    return connect(name) if name else None


def _print_status(found: "Status", as_json: bool) -> None:
    jobs = list(zip(found.jobs, found.states, strict=True))
    if as_json:
        reached = [{**asdict(job), "shots": job.shots, "state": state} for job, state in jobs]
        print_json({**asdict(found.run), "finished": found.finished, "reached": reached})
    else:
        unfinished = (f"  {job.id or job.name}  {state}" for job, state in jobs if state != "done")
        stdout.out("\n".join([str(found), *unfinished]))
