"""The one place that submits jobs, waits for them and stores their bits.

A submission is recorded with a tag before it is sent, and with its id afterwards. A later process
finds it by either, and fetches it. Only one that failed, was cancelled or never arrived is sent
again. Without a folder nothing is stored, and jobs in flight are lost with the process.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.job import Job, checked_bits
from qrbm_compile.runtime.options import Queueing
from qrbm_compile.runtime.providers.base import Backend, Provider, State, UnreadableAnswer, polls
from qrbm_compile.runtime.records import JobRecord
from qrbm_compile.runtime.sweeps import Labelled, Labels
from qrbm_compile.support.bits import Bits
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import Price

Answers = Iterator[tuple[Labels, Bits]]


class Runner:
    """Runs the layers of one run, one at a time: first `resume`, and then `run`.

    Attributes:
        records: Of the submissions whose bits have come, from the folder or from the backend.
    """

    def __init__(
        self,
        backend: Backend,
        folder: RunFolder | None,
        run_id: str,
        price: Price,
        limits: JobLimits,
        queueing: Queueing,
    ) -> None:
        self._backend, self._folder, self._run_id = backend, folder, run_id
        self._price, self._limits = price, limits
        self._max_in_flight, self._timeout = queueing.max_in_flight, queueing.timeout or inf
        self._stored = folder.jobs() if folder else []
        self._resumed: list[tuple[JobRecord, list[Labels]]] = []
        self._in_flight: dict[str, tuple[JobRecord, list[Labels], list[Job]]] = {}
        self.records: list[JobRecord] = []

    @property
    def spent(self) -> float:
        """The price of all that has run, or has been resumed."""
        resumed = (record for record, _ in self._resumed)
        return sum(record.cost for record in (*self.records, *resumed))

    def began(self, round: int) -> bool:
        """Whether an earlier process got as far as this round."""
        return any(record.round == round for record in self._stored)

    def resume(self, round: int, layer: int) -> list[tuple[Labels, int]]:
        """The labels and shots of the jobs that an earlier process left, and that still count."""
        own = [x for x in self._stored if (x.round, x.layer) == (round, layer)]
        self._place, self._number = (round, layer), len(own)
        if (folder := self._folder) is None:
            return []
        for record in own:
            if not (record.dropped or folder.has_bits(record)):
                folder.record_job(record := self._reattached(folder, record))
            if not record.dropped:
                self._resumed.append((record, folder.labels(record)))
        return [
            (each, size.shots)
            for record, labels in self._resumed
            for each, size in zip(labels, record.sizes, strict=True)
        ]

    def run(self, submissions: Iterable[list[Labelled]]) -> Answers:
        """The bits of what was resumed and of these new submissions, as they arrive."""
        unfinished = []
        for record, labels in self._resumed:
            assert self._folder
            if self._folder.has_bits(record):
                self.records.append(record)
                yield from zip(labels, self._folder.bits(record), strict=True)
            else:
                unfinished.append((record, labels))
        self._resumed = []
        work = self._work(unfinished, submissions)
        if isinstance(self._backend, Provider):
            yield from self._through_queue(self._backend, work)
        else:
            yield from self._at_once(work)

    def _reattached(self, folder: RunFolder, record: JobRecord) -> JobRecord:
        """A record without bits, as it stands now. Without an id, it has to be sent."""
        state: State = "unknown"
        if isinstance(provider := self._backend, Provider):
            if record.tag and not record.id:
                record = replace(
                    record, id=provider.find(folder.sent_jobs(record), record.tag) or ""
                )
            if record.id:
                state = self._settled(provider, record)
        if state == "unknown":
            sendable = record.sendable and self._limits.allow(record.sizes, self._price)
            return replace(record, id="", dropped=not sendable)
        return replace(record, dropped=state in ("failed", "cancelled"))

    def _settled(self, provider: Provider, record: JobRecord) -> State:
        """How a submission stands once any cancellation is through. It may yet give bits."""
        for _ in polls(self._timeout):
            if (state := provider.poll(record.id).state) != "cancelling":
                return state
        raise QRBMError(f"Job {record.id} is still being cancelled after {self._timeout:g} s.")

    def _work(
        self,
        unfinished: list[tuple[JobRecord, list[Labels]]],
        submissions: Iterable[list[Labelled]],
    ) -> Iterator[tuple[JobRecord, list[Labels], list[Job]]]:
        for record, labels in unfinished:
            assert self._folder
            yield record, labels, self._folder.sent_jobs(record)
        (round, layer), has_ids = self._place, isinstance(self._backend, Provider)
        for submission in submissions:
            fee = self._price.per_job
            for part in [submission] if has_ids else [[each] for each in submission]:
                jobs, sizes, labels = map(list, zip(*part, strict=True))
                name, self._number = f"{round}-{layer}-{self._number:06}", self._number + 1
                cost, fee = float(fee + sum(map(self._price.of, sizes))), 0
                yield (
                    JobRecord(name=name, round=round, layer=layer, sizes=sizes, cost=cost),
                    labels,
                    jobs,
                )

    def _at_once(self, work: Iterable[tuple[JobRecord, list[Labels], list[Job]]]) -> Answers:
        given = deque[tuple[JobRecord, list[Labels]]]()

        def jobs() -> Iterator[Job]:
            for record, labels, (job,) in work:
                self._stop_if_cancelled()
                given.append((record, labels))
                yield job

        pending = jobs()
        for answer in self._backend(pending):
            if not given and next(pending, None) is None:
                raise QRBMError("The backend gave more results than it was given jobs.")
            record, labels = given.popleft()
            record, bits = self._received(record, [answer])
            if self._folder and not record.sendable:
                self._folder.store_sent(record, labels)
            yield from self._keep(record, labels, bits)
        if given or next(pending, None) is not None:
            self._received(given[0][0], [[]])  # This says what the job should have given.

    def _through_queue(
        self, provider: Provider, work: Iterable[tuple[JobRecord, list[Labels], list[Job]]]
    ) -> Answers:
        for record, labels, jobs in work:
            if not record.id:
                while len(self._in_flight) >= (self._max_in_flight or provider.max_in_flight):
                    yield from self._wait(provider)
                self._stop_if_cancelled()
                tag = record.tag or f"{self._run_id}-{record.name}"
                record = replace(record, tag=tag, sendable=True)
                if self._folder:
                    self._folder.store_sent(record, labels, jobs)
                record = replace(record, id=provider.submit(jobs, record.tag))
                if self._folder:
                    self._folder.record_job(record)
            self._in_flight[record.name] = record, labels, jobs
        while self._in_flight:
            yield from self._wait(provider)

    def _wait(self, provider: Provider) -> Answers:
        """Until one or more submissions are done."""
        for _ in polls(self._timeout):
            self._stop_if_cancelled()
            waiting = len(self._in_flight)
            for record, labels, jobs in list(self._in_flight.values()):
                if self._is_done(provider, record):
                    record, bits = self._fetched(provider, record, jobs)
                    del self._in_flight[record.name]
                    yield from self._keep(record, labels, bits)
            if len(self._in_flight) < waiting:
                return
        raise QRBMError(
            f"No job finished within {self._timeout:g} s. Those submitted stay in the "
            "processor's queue; a longer timeout (--timeout) waits for them."
        )

    def _is_done(self, provider: Provider, record: JobRecord) -> bool:
        state, reason = provider.poll(record.id)
        if state in ("cancelled", "unknown"):
            self._stop_if_cancelled()
            fate = "deleted" if state == "unknown" else "cancelled"
            raise QRBMError(f"Job {record.id} was {fate}. Resuming submits it again.")
        if state == "failed":
            raise QRBMError(
                f"Job {record.id} failed ({reason}). Resuming submits it again, in smaller jobs if "
                "you lower --max-job-shots or --max-job-seconds (limits=)."
            )
        return state == "done"

    def _fetched(
        self, provider: Provider, record: JobRecord, jobs: Sequence[Job]
    ) -> tuple[JobRecord, list[Bits]]:
        try:
            record, bits = self._received(record, list(provider.fetch(record.id, jobs)))
        except UnreadableAnswer as error:
            kept = self._folder and self._folder.store_unreadable(record, error.answer)
            raise QRBMError(
                f"Job {record.id} finished, but its result is short or malformed ({error}). "
                + f"It is kept as {kept}, and resuming fetches it again. " * bool(kept)
                + "If it stays so, report the job's id to the provider."
            ) from None
        usage = provider.usage(record.id)
        return replace(record, usage=None if usage is None else float(usage)), bits

    def _received(
        self, record: JobRecord, answers: Sequence[ArrayLike]
    ) -> tuple[JobRecord, list[Bits]]:
        """The checked bits, and the record with the shots that really came and their price."""
        if len(answers) != len(record.sizes):
            raise QRBMError(f"{len(answers)} results came back for {len(record.sizes)} jobs.")
        pairs = list(zip(answers, record.sizes, strict=True))
        bits = [checked_bits(answer, (x.rows, x.shots, x.bits)) for answer, x in pairs]
        sizes = [x._replace(shots=own.shape[1]) for own, x in zip(bits, record.sizes, strict=True)]
        extra = sum(map(self._price.of, sizes)) - sum(map(self._price.of, record.sizes))
        return replace(record, sizes=sizes, cost=float(record.cost + extra)), bits

    def _keep(self, record: JobRecord, labels: list[Labels], bits: list[Bits]) -> Answers:
        if self._folder:
            self._folder.store_bits(record, bits)
        self.records.append(record)
        return zip(labels, bits, strict=True)

    def _stop_if_cancelled(self) -> None:
        if self._folder and self._folder.cancellation.exists():
            for record, _, _ in self._in_flight.values():  # Some may be newer than the request.
                assert isinstance(self._backend, Provider)
                self._backend.cancel(record.id)
            raise QRBMError("The run was cancelled.")
