"""The product's side of the stand-in, in this process or in one that can be killed."""

import multiprocessing
import os
import signal
import sys
from pathlib import Path

import cirq_google
import google.auth

from qrbm_compile.cli import main
from qrbm_compile.runtime.providers import base
from tests.runtime.engine.server import engine_class


def tie_to_loopback(port, patch):
    def refuse(*arguments, **options):
        raise AssertionError("A test looked for Google credentials.")

    patch(google.auth, "default", refuse)
    patch(cirq_google, "Engine", engine_class(port))
    patch(base, "_FIRST_POLL_SECONDS", 0.002)
    patch(os, "fsync", lambda file: None)  # It takes a quarter of the time, and no power fails.


def start(port, arguments):
    """Start `qrbm` in a process of its own, with its standard error in notes.txt."""
    context = multiprocessing.get_context("forkserver")  # Makes the slow imports once for all.
    slow = "runtime.engine", "data.readers", "ir.kernels"
    context.set_forkserver_preload([f"qrbm_compile.{module}" for module in slow])
    process = context.Process(target=_qrbm, args=(port, arguments), daemon=True)
    process.start()
    return process


def _qrbm(port, arguments):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs start ignoring it.
    tie_to_loopback(port, setattr)
    with Path("notes.txt").open("w") as sys.stderr:
        main(list(arguments))
