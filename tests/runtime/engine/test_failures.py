import shutil
import threading
import time
import traceback
from pathlib import Path

import google.auth
import numpy as np
import pytest
from cirq_google.cloud import quantum
from google.auth.exceptions import DefaultCredentialsError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime import engine
from tests.runtime.engine.conftest import JOBS, assert_complete, prepare, prepare_twirled
from tests.runtime.engine.server import Code

REQUESTS = 44  # At least, in a twirled run: four for each job, and two for each program.


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from(["before", "after"]), st.integers(1, REQUESTS)),
        min_size=1,
        max_size=3,
    )
)
def test_a_run_resumes_from_a_failure_of_any_request(server, failures):
    server.reset()
    shutil.rmtree("run", ignore_errors=True)
    run = prepare_twirled()
    for when, nth in failures:
        server.refuse(when, "any", Code.ABORTED, nth=nth)
    for _ in range(len(failures) + 1):
        try:
            result = run.submit()
        except QRBMError as error:
            assert "resumes" in str(error)
    assert_complete(result, server, run.cost.jobs)


def test_a_lost_answer_and_a_dropped_connection_are_ridden_out(server):
    def drop(context):
        threading.Thread(target=lambda: (server.stop(), server.start())).start()
        while context.is_active():
            time.sleep(0.01)

    server.refuse("after", "CreateQuantumJob", Code.UNAVAILABLE, nth=1)
    server.on("after", "CreateQuantumJob", drop, nth=5)
    run = prepare_twirled()
    assert_complete(run.submit(), server, run.cost.jobs)
    assert server.calls["CreateQuantumJob"] == run.cost.jobs + 2


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (Code.RESOURCE_EXHAUSTED, "quota is used up.*--max-in-flight"),
        (Code.PERMISSION_DENIED, "denied permission.*API is enabled"),
        (Code.UNAUTHENTICATED, "credentials.*gcloud auth"),
    ],
)
def test_a_refusal_says_what_to_do(server, code, message):
    server.refuse("before", "CreateQuantumJob", code, nth=5)
    with pytest.raises(QRBMError, match=message):
        prepare().submit()
    assert_complete(prepare().submit(), server)


def test_only_the_failed_job_is_submitted_again(server):
    server.failing = {2}
    with pytest.raises(QRBMError, match="SYSTEM_ERROR: the fridge is warm"):
        prepare().submit()
    assert engine.status("run").states == ("ready to fetch", "failed", "running")
    assert_complete(prepare().submit(), server)
    assert len(server.jobs) == JOBS + 1


@pytest.mark.parametrize("code", [Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED])
def test_a_busy_service_does_not_stop_a_run_that_waits(server, code):
    for nth in 1, 2, 3, 9:
        server.refuse("before", "GetQuantumJob", code, nth=nth)
    server.refuse("after", "GetQuantumResult", code, nth=2)
    assert_complete(prepare().submit(), server)


def test_a_service_that_stays_busy_meets_the_deadline(server):
    for nth in range(1, 100):
        server.refuse("before", "GetQuantumJob", Code.RESOURCE_EXHAUSTED, nth=nth)
    with pytest.raises(QRBMError, match="quota is used up"):
        prepare(timeout=0.3).submit()


@pytest.mark.parametrize("running", [False, True])
def test_resuming_waits_for_a_cancellation_to_go_through(server, running):
    server.holding = True
    server.refuse("before", "GetQuantumJob", Code.ABORTED)
    with pytest.raises(QRBMError):
        prepare().submit()
    server.holding = False
    if running:
        server.release()
    for job in server.jobs:
        server.CancelQuantumJob(quantum.CancelQuantumJobRequest(name=job), None)
    assert_complete(prepare().submit(), server)
    assert len(server.jobs) == (JOBS if running else JOBS + 3)


def _rows(result):
    return result.sweep_results[0].parameterized_results


def _qubits(result):
    return _rows(result)[0].measurement_results[0].qubit_measurement_results


@pytest.mark.parametrize(
    "tamper",
    [
        lambda result: result.Clear(),
        lambda result: _rows(result).pop(),
        lambda result: _rows(result).reverse(),
        lambda result: _qubits(result).pop(),
        lambda result: setattr(_qubits(result)[0], "results", b"\x00"),
        lambda result: setattr(result.sweep_results[0], "repetitions", 8),
        lambda result: setattr(_rows(result)[0].measurement_results[0], "key", "other"),
    ],
)
def test_a_malformed_result_is_kept_and_fetched_again(server, tamper):
    server.tamper = tamper
    with pytest.raises(QRBMError, match="short or malformed"):
        prepare().submit()
    assert Path("run/jobs/0-0-000000.rejected").exists()
    server.tamper = None
    assert_complete(prepare().submit(), server)


def test_a_queue_that_stands_still_meets_the_deadline(server):
    server.holding = True
    with pytest.raises(QRBMError, match=r"No job finished within 0\.5 s"):
        prepare(timeout=0.5).submit()
    server.release()
    assert_complete(prepare().submit(), server)


def test_a_server_that_is_silent_or_gone_meets_the_deadline(server):
    over = threading.Event()
    server.on("before", "GetQuantumProcessorConfig", lambda context: over.wait(10))
    with pytest.raises(QRBMError, match="cannot be reached"):
        prepare(timeout=0.3)
    over.set()
    server.stop()
    with pytest.raises(QRBMError, match="cannot be reached"):
        prepare(timeout=0.2)


def test_a_processor_that_is_down_gets_no_jobs(server):
    run = prepare()
    server.health = "DOWN"
    for attempt in prepare, run.submit:
        with pytest.raises(QRBMError, match="chip is down"):
            attempt()
    assert not server.jobs


def test_a_processor_that_names_no_run_has_the_default_one(server):
    server.run_name = ""
    assert "snapshot 1" in str(prepare())


def test_an_unknown_processor_or_configuration_is_named(server):
    with pytest.raises(QRBMError, match=r"did not find.*processors/chop"):
        prepare(processor="chop")
    server.refuse("before", "GetQuantumProcessorConfig", Code.NOT_FOUND)
    with pytest.raises(QRBMError, match="no current configuration"):
        prepare()


def test_missing_credentials_are_explained_and_never_quoted(monkeypatch, tmp_path):
    secret = f"key-{np.pi}"

    def missing(*arguments, **options):
        raise DefaultCredentialsError(secret)

    monkeypatch.setattr(google.auth, "default", missing)
    with pytest.raises(QRBMError, match="gcloud auth application-default login") as caught:
        prepare(folder=tmp_path)
    assert secret not in "".join(traceback.format_exception(caught.value))
