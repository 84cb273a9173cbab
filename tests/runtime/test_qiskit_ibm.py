"""IBM's own service, sampler and job classes, over a stand-in for its servers."""

import sys
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from ibm_quantum_schemas.common import CompressedTensorModel
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.accounts import AccountManager, AccountNotFoundError
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.executor.calculate_twirling_shots import calculate_twirling_shots

import qrbm_compile as qrbm
from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.providers.qiskit.ibm import connect, terms
from qrbm_compile.target.price import JobSize
from qrbm_compile.target.vendors import IBM_ANGLE_STEP, IBM_LIMITS
from tests.ibm_service import USAGE, IBMCloud, Killed
from tests.oracles import random_rotation

LAYER, X = random_rotation(3, 2), np.random.default_rng(0).random((3, 3))
NETWORK = qrbm.Network([LAYER, random_rotation(2, 1)])


@pytest.fixture
def ibm(monkeypatch):
    return IBMCloud(monkeypatch)


def run(ibm, backend=None, source=LAYER, shots=1000, mitigation="none", **options):
    program = qrbm.compile(source, ibm.backend())
    return qrbm.run(program, X, backend or ibm.backend(), shots, mitigation=mitigation, **options)


def raising(error, at=None):
    def on_call(request):
        if at in (None, request):
            raise error

    return on_call


def test_each_layer_is_one_job_with_its_twins_and_the_result_records_it(ibm):
    result = run(ibm, source=NETWORK, shots=4000, mitigation="twins")
    assert result.probabilities == pytest.approx(NETWORK.probabilities(X), abs=0.04)
    provenance = result.provenance
    assert provenance["job_ids"] == list(ibm.jobs) == ["job-0", "job-1"]
    assert provenance["usage"] == 2 * USAGE and provenance["calibrated"].startswith("2021-04-20")
    assert {"qiskit", "qiskit-ibm-runtime", "cirq-core"} <= provenance["versions"].keys()
    executions = sum(job.executions for job in ibm.jobs.values())
    assert result.cost == pytest.approx(2 * 2 + executions * 265e-6, rel=0.03)
    assert all(30 < job.max_execution_time < 60 for job in ibm.jobs.values())


def test_twirling_rounds_shots_up_and_the_price_counts_that_and_the_delay(ibm):
    own = {"job_tags": ["mine"]}
    options = {"twirling": {"enable_gates": True}, "execution": {"rep_delay": 5e-4}}
    sampler = SamplerV2(ibm.backend(), {**options, "environment": own, "max_execution_time": 20})
    before = sampler.options.model_dump()
    result = run(ibm, sampler)
    (job,) = ibm.jobs.values()
    assert result.probabilities == pytest.approx(LAYER.probabilities(X), abs=0.06)
    assert result.provenance["total_shots"] == job.executions > 3000
    assert result.cost == pytest.approx(2 + job.executions * 515e-6, rel=0.01)
    assert (job.tags[0], job.max_execution_time, job.rep_delay) == ("mine", 20, 5e-4)
    assert sampler.options.model_dump() == before


@pytest.mark.parametrize("split", [("auto", "auto"), (7, "auto"), ("auto", 100), (40, 70)])
def test_twirled_shots_are_priced_as_ibm_rounds_them(ibm, split):
    fields = dict(zip(("num_randomizations", "shots_per_randomization"), split, strict=True))
    price, _ = terms(SamplerV2(ibm.backend(), {"twirling": {"enable_measure": True, **fields}}))
    for shots in 1, 250, 1000, 2500:
        sent = np.prod(calculate_twirling_shots(shots, *split))
        assert price.of(JobSize(1, 1, 0, 0, 1, 1, shots)) == pytest.approx(sent * price.per_shot)


def test_a_run_killed_at_any_request_repeats_no_job(ibm, tmp_path):
    program = qrbm.compile(NETWORK, ibm.backend())
    arguments = {"shots": 50, "mitigation": "none"}
    whole, kills = qrbm.run(program, X, ibm.backend(), **arguments), []

    def kill(request):
        if next(calls) == len(kills):
            kills.append(request)
            ibm.on_call = lambda request: None
            raise Killed

    while True:
        ibm.jobs, ibm.on_call, calls = {}, kill, count()
        arguments["folder"] = tmp_path / str(len(kills))
        try:
            qrbm.run(program, X, ibm.backend(), **arguments)
        except Killed:
            assert np.array_equal(qrbm.run(program, X, ibm.backend(), **arguments).raw, whole.raw)
            assert len(ibm.jobs) == 2
        else:
            break
    assert kills.count("after program_run") == kills.count("job_results") == 2


def test_a_job_that_cannot_be_looked_for_is_not_sent_again(ibm, tmp_path):
    ibm.on_call = raising(RequestsApiError("timed out"), at="after program_run")
    with pytest.raises(QRBMError, match=r"did not take a job: .*timed out"):
        run(ibm, folder=tmp_path / "run")
    ibm.on_call = raising(RequestsApiError("busy", 503), at="jobs_get")
    with pytest.raises(QRBMError, match="did not list its jobs"):
        run(ibm, folder=tmp_path / "run")
    ibm.on_call = lambda request: None
    assert run(ibm, folder=tmp_path / "run").provenance["job_ids"] == list(ibm.jobs) == ["job-0"]


def test_polling_tells_a_busy_server_from_a_refusal_and_a_failure(ibm):
    run(ibm)
    ibm.on_call = raising(RequestsApiError("busy", 503))
    assert connect(ibm.name).poll("job-0").state == "queued"
    ibm.on_call = raising(RequestsApiError("bad token", 401))
    with pytest.raises(QRBMError, match="bad token"):
        connect(ibm.name).poll("job-0")
    ibm.on_call = lambda request: None
    ibm.jobs["job-0"] = replace(ibm.jobs["job-0"], status="Failed", reason="Too many pulses")
    state, reason = vars(connect(ibm.name).poll("job-0")).values()
    assert state == "failed" and "Too many pulses" in reason
    assert connect(ibm.name).poll("job-9").state == "unknown"


def test_a_job_at_the_limit_on_values_keeps_under_50_megabytes(ibm):
    run(ibm)
    (item,) = ibm.jobs["job-0"].program.items
    assert not (item.circuit_arguments % IBM_ANGLE_STEP).any()
    assert abs(item.circuit_arguments).max() < np.pi + IBM_ANGLE_STEP
    worst = np.random.default_rng(0).uniform(-np.pi, np.pi, 200_000)
    encoded = CompressedTensorModel.from_numpy(np.round(worst / IBM_ANGLE_STEP) * IBM_ANGLE_STEP)
    assert len(encoded.data) / len(worst) * IBM_LIMITS.values < 47e6


def test_rows_without_angles_each_get_their_shots(ibm):
    program = qrbm.compile(qrbm.ProductLayer([[0.0]]), ibm.backend())
    assert not qrbm.run(program, [[0], [0]], ibm.backend(), 10, mitigation="none").raw.any()


def test_a_sampler_that_gives_no_bits_is_refused(ibm):
    with pytest.raises(QRBMError, match="classified"):
        run(ibm, SamplerV2(ibm.backend(), {"execution": {"meas_type": "kerneled"}}))


def test_a_missing_chip_account_or_package_says_what_to_do(ibm, monkeypatch):
    with pytest.raises(QRBMError, match=r"no chip ibm_fez\. Its chips: ibm_guadalupe"):
        connect("ibm_fez")
    monkeypatch.setattr(AccountManager, "get", lambda **_: raising(AccountNotFoundError())(None))
    with pytest.raises(QRBMError, match=r"save_account.* --target fake_fez"):
        connect("ibm_fez")
    monkeypatch.setitem(sys.modules, "qiskit_ibm_runtime", None)
    with pytest.raises(QRBMError, match=r"pip install .*\[ibm\]"):
        connect("ibm_fez")
