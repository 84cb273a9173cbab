"""The one place that submits jobs, waits for them and stores their bits.

A submission is recorded with a tag before it is sent, and with its id afterwards. A later process
finds it by either, and fetches it. Only one that failed, was cancelled or never arrived is sent
again. Without a folder nothing is stored, so an interrupted run cancels what it has in flight.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from math import inf

from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.planning.plan import Plan
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.job import Job, checked_bits
from qrbm_compile.runtime.options import Queueing
from qrbm_compile.runtime.providers.base import (
    Backend,
    Poll,
    Provider,
    State,
    UnreadableAnswer,
    polls,
)
from qrbm_compile.runtime.records import JobRecord
from qrbm_compile.runtime.sweeps import Labelled, Labels
from qrbm_compile.support.bits import Bits

Answers = Iterator[tuple[Labels, Bits]]


@dataclass(eq=False)
class _Submission:
    record: JobRecord
    labels: Sequence[Labels]
    jobs: Sequence[Job]  # A stored submission that has its bits needs none.


class Runner:
    """Runs the layers of one run, one at a time: first `resume`, and then `run`.

    Attributes:
        records: Of the submissions whose bits have come, from the folder or from the backend.
    """

    def __init__(
        self, backend: Backend, plan: Plan, queueing: Queueing, folder: RunFolder | None, id: str
    ) -> None:
        self._backend, self._folder, self._run_id = backend, folder, id
        self._price, self._limits = plan.price, plan.limits
        self._max_in_flight, self._timeout = queueing.max_in_flight, queueing.timeout or inf
        self._stored = folder.jobs() if folder else []
        self._resumed: list[_Submission] = []
        self._in_flight: list[_Submission] = []
        self.records: list[JobRecord] = []

    @property
    def spent(self) -> float:
        """The price of all that has run, or has been resumed."""
        resumed = (each.record for each in self._resumed)
        return sum(record.cost for record in (*self.records, *resumed))

    def began(self, round: int) -> bool:
        """Whether an earlier process got as far as this round."""
        return any(record.round == round for record in self._stored)

    def resume(self, round: int, layer: int) -> list[tuple[Labels, int]]:
        """The labels and shots of the jobs that an earlier process left, and that still count."""
        own = [x for x in self._stored if (x.round, x.layer) == (round, layer)]
        self._blank_records = (
            JobRecord(name=f"{round}-{layer}-{n:06}", round=round, layer=layer, sizes=[], cost=0.0)
            for n in count(len(own))
        )
        if folder := self._folder:
            found = (self._reattached(folder, record) for record in own if not record.dropped)
            self._resumed = [each for each in found if not each.record.dropped]
        return [
            (labels, size.shots)
            for each in self._resumed
            for labels, size in zip(each.labels, each.record.sizes, strict=True)
        ]

    def run(self, submissions: Iterable[list[Labelled]]) -> Answers:
        """The bits of what was resumed and of these new submissions, as they arrive."""
        resumed, self._resumed = self._resumed, []
        for each in resumed:
            if self._folder and not each.jobs:
                self.records.append(each.record)
                yield from zip(each.labels, self._folder.bits(each.record), strict=True)
        work = chain((each for each in resumed if each.jobs), self._new(submissions))
        if not isinstance(provider := self._backend, Provider):
            yield from self._at_once(work)
            return
        try:
            yield from self._through_queue(provider, work)
        finally:
            if not self._folder or self._folder.cancellation.exists():
                for each in self._in_flight:
                    with suppress(QRBMError):
                        provider.cancel(each.record.id)

    def _reattached(self, folder: RunFolder, record: JobRecord) -> _Submission:
        """Ask the provider about a stored submission. One that never arrived loses its id."""
        if folder.has_bits(record):
            return _Submission(record, folder.labels(record), ())
        jobs, state = folder.sent_jobs(record) if record.sendable else [], "unknown"
        if isinstance(provider := self._backend, Provider) and jobs:
            if record.tag and not record.id:
                record = replace(record, id=provider.find(jobs, record.tag) or "")
            state = self._settled(provider, record.id) if record.id else "unknown"
        if state == "unknown":
            fits = self._limits.allow(record.sizes, self._price)
            record = replace(record, id="", dropped=not (jobs and fits))
        elif state in ("failed", "cancelled"):
            record = replace(record, dropped=True)
        folder.record_job(record)
        return _Submission(record, folder.labels(record), jobs)

    def _settled(self, provider: Provider, id: str) -> State:
        """How a submission stands once any cancellation is through. It may yet give bits."""
        for _ in polls(self._timeout):
            if (state := provider.poll(id).state) != "cancelling":
                return state
        raise QRBMError(f"Job {id} is still being cancelled after {self._timeout:g} s.")

    def _new(self, submissions: Iterable[list[Labelled]]) -> Iterator[_Submission]:
        """A backend without ids takes each job alone. The first then bears the submission's fee."""
        has_ids = isinstance(self._backend, Provider)
        for submission in submissions:
            parts = [submission] if has_ids else [[each] for each in submission]
            for number, part in enumerate(parts):
                jobs, sizes, labels = zip(*part, strict=True)
                cost = (0 if number else self._price.per_job) + sum(map(self._price.of, sizes))
                record = replace(next(self._blank_records), sizes=list(sizes), cost=float(cost))
                yield _Submission(record, labels, jobs)

    def _at_once(self, work: Iterable[_Submission]) -> Answers:
        given = deque[_Submission]()

        def jobs() -> Iterator[Job]:
            for each in work:
                self._stop_if_cancelled()
                given.append(each)
                yield from each.jobs

        pending = jobs()
        for answer in self._backend(pending):
            if not given and next(pending, None) is None:
                raise QRBMError("The backend gave more results than it was given jobs.")
            yield from self._keep(given.popleft(), [answer])
        if given or next(pending, None) is not None:
            self._keep(given[0], [[]])  # This raises, and says what the job should have given.

    def _through_queue(self, provider: Provider, work: Iterable[_Submission]) -> Answers:
        for each in work:
            if not each.record.id:
                while len(self._in_flight) >= (self._max_in_flight or provider.max_in_flight):
                    yield from self._wait(provider)
                self._submit(provider, each)
            self._in_flight.append(each)
        while self._in_flight:
            yield from self._wait(provider)

    def _submit(self, provider: Provider, each: _Submission) -> None:
        self._stop_if_cancelled()
        tag = each.record.tag or f"{self._run_id}-{each.record.name}"
        each.record = replace(each.record, tag=tag, sendable=True)
        if self._folder:
            self._folder.store_sent(each.record, each.labels, each.jobs)
        if (id := provider.submit(each.jobs, tag)) is None:
            raise QRBMError(f"{provider.name}.submit must return the id of what it sent.")
        each.record = replace(each.record, id=str(id))
        if self._folder:
            self._folder.record_job(each.record)

    def _wait(self, provider: Provider) -> Answers:
        """Until one or more submissions are done."""
        for _ in polls(self._timeout):
            self._stop_if_cancelled()
            waiting = len(self._in_flight)
            for each in list(self._in_flight):
                if self._is_done(provider, each.record.id):
                    answers = self._fetch(provider, each)
                    self._in_flight.remove(each)
                    yield from answers
            if len(self._in_flight) < waiting:
                return
        raise QRBMError(
            f"No job finished within {self._timeout:g} s. Those submitted stay in the "
            "processor's queue; a longer timeout (--timeout) waits for them."
        )

    def _is_done(self, provider: Provider, id: str) -> bool:
        if not isinstance(poll := provider.poll(id), Poll):
            raise QRBMError(f"{provider.name}.poll must return a runtime.Poll, and not {poll!r}.")
        state, reason = poll.state, poll.reason or "no reason was given"
        if state in ("cancelled", "unknown"):
            self._stop_if_cancelled()
            fate = "deleted" if state == "unknown" else "cancelled"
            raise QRBMError(f"Job {id} was {fate}. Resuming submits it again.")
        if state == "failed":
            raise QRBMError(
                f"Job {id} failed ({reason}). Resuming submits it again, in smaller jobs if you "
                "lower --max-job-shots or --max-job-seconds (limits=)."
            )
        return state == "done"

    def _fetch(self, provider: Provider, each: _Submission) -> Answers:
        id = each.record.id
        try:
            answers = list(provider.fetch(id, each.jobs))
        except UnreadableAnswer as error:
            message = f"Job {id} finished, but its result is short or malformed ({error})."
            if self._folder:
                kept = self._folder.store_unreadable(each.record, error.answer)
                message += f" It is kept as {kept}, and resuming fetches it again."
            raise QRBMError(f"{message} If it stays so, report that id to the provider.") from None
        if (usage := provider.usage(id)) is not None:
            each.record = replace(each.record, usage=float(usage))
        try:
            return self._keep(each, answers)
        except QRBMError as error:
            raise QRBMError(f"Job {id} finished, and resuming fetches it again. {error}") from None

    def _keep(self, each: _Submission, answers: Sequence[ArrayLike]) -> Answers:
        """Check and store a submission's bits. Its price follows the shots that really came."""
        asked, price = each.record.sizes, self._price
        if len(answers) != len(asked):
            raise QRBMError(f"{len(answers)} results came back for {len(asked)} jobs.")
        shapes = ((size.rows, size.shots, size.bits) for size in asked)
        bits = list(map(checked_bits, answers, shapes))
        sizes = [size._replace(shots=own.shape[1]) for size, own in zip(asked, bits, strict=True)]
        extra = sum(map(price.of, sizes)) - sum(map(price.of, asked))
        record = replace(each.record, sizes=sizes, cost=float(each.record.cost + extra))
        if self._folder:
            if not record.sendable:
                self._folder.store_sent(record, each.labels)
            self._folder.store_bits(record, bits)
        self.records.append(record)
        return zip(each.labels, bits, strict=True)

    def _stop_if_cancelled(self) -> None:
        if self._folder and self._folder.cancellation.exists():
            raise QRBMError("The run was cancelled.")
