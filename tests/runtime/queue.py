"""A provider with ids, over a service in memory. It shares no code with the product's providers."""

from collections import Counter
from contextlib import suppress

import numpy as np

from qrbm_compile.runtime import JobLimits, Poll, Provider, density


class Killed(BaseException):
    """Ends a run as a kill would, since the runner stores nothing on its way out."""


class Service:
    """Outlives its clients. It runs a submission when it arrives, unless it is `holding`."""

    def __init__(self):
        self.submissions, self.states, self.tags = {}, {}, {}
        self.requests, self.kill_at, self.holding, self.failing = 0, None, False, set()
        self.sent = []  # The rows and shots of each job, for each submission that was run.

    def request(self):
        self.requests += 1
        if self.requests == self.kill_at:
            raise Killed

    def execute(self, id):
        self.states[id] = "done"
        self.sent.append([(len(job.values), job.shots) for job in self.submissions[id]])

    @property
    def shots(self):
        return sum(rows * shots for jobs in self.sent for rows, shots in jobs)

    @property
    def most_repeats(self):
        done = (self.submissions[id] for id, state in self.states.items() if state == "done")
        jobs = ((job.values.tobytes(), job.shots) for jobs in done for job in jobs)
        return max(Counter(jobs).values())


class Queue(Provider):
    name = "queue"
    is_device = False
    limits = JobLimits(shots=8000, seconds=None, circuits=3)

    def __init__(self, service, extra_shots=0):
        self.service, self.extra_shots = service, extra_shots

    def submit(self, jobs, tag):
        service = self.service
        service.request()
        id = service.tags[tag] = f"job-{len(service.submissions) + 1}"
        service.submissions[id], service.states[id] = jobs, "queued"
        if len(service.submissions) in service.failing:
            service.states[id] = "failed"
        elif not service.holding:
            service.execute(id)
        service.request()  # The id is on its way back.
        return id

    def find(self, jobs, tag):
        return self.service.tags.get(tag)

    def poll(self, id):
        self.service.request()
        return Poll(self.service.states.get(id, "unknown"), "the fridge is warm")

    def fetch(self, id, jobs):
        self.service.request()
        return [noiseless_bits(job, self.extra_shots) for job in self.service.submissions[id]]

    def cancel(self, id):
        with suppress(KeyError):
            if self.service.states[id] == "queued":
                self.service.states[id] = "cancelled"


def noiseless_bits(job, extra_shots=0):
    """Seeded by the job, so that an interrupted run can be held against a whole one."""
    rng = np.random.default_rng(int(1e6 * abs(job.values).sum()))
    width = len(job.circuit[-1].qubits)
    outcomes = np.arange(2**width)[:, None] >> np.arange(width)[::-1] & 1
    chances = density.distribution(job.circuit, None, job.symbols, job.values) @ outcomes
    shape = len(job.values), job.shots + extra_shots, width
    return rng.random(shape) < chances[:, None]
