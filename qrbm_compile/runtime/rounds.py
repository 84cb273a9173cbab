"""The loop of a run.

policy ─▶ rows and units that need shots ─▶ sweeps ─▶ runner ─▶ counts ─▶ estimates ─▶ policy …
                                                        │
                                                      folder
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from math import inf

from qrbm_compile.ir.arrays import Mask
from qrbm_compile.runtime.measurement import Measurement
from qrbm_compile.runtime.policy import Policy
from qrbm_compile.runtime.runner import Runner
from qrbm_compile.runtime.sweeps import submissions

Progress = Callable[[int, int], None]  # It is told the shots taken so far, and their total.


@dataclass
class Meter:
    """Counts shots for a user's `progress`."""

    progress: Progress | None
    total: int
    done: int = 0  # In finished jobs.
    begun: int = 0  # In the job that a simulator is at.

    def expect(self, further_shots: int) -> None:
        self.total = self.done + further_shots
        self.tick(0)

    def job_done(self, shots: int) -> None:
        self.done, self.begun = self.done + shots, 0
        self.tick(0)

    def tick(self, shots: int) -> None:
        self.begun += shots
        if self.progress:
            self.progress(taken := self.done + self.begun, max(taken, self.total))


def take_rounds(measurement: Measurement, rows: Mask, runner: Runner, meter: Meter) -> None:
    """Measure these rows until the policy is content. A round is one trip through the layers."""
    plan = measurement.plan
    policy, budget = Policy(plan, rows), inf if plan.budget is None else plan.budget
    for number in count():
        round = policy.next_round(measurement, runner.spent)
        meter.expect(round.expected_shots)
        if not (round.expected_shots or runner.began(number)):
            return
        for layer, (wanted, shots) in enumerate(zip(round.wanted, round.shots, strict=True)):
            sent = runner.resume(number, layer)
            sweeps = measurement.sweeps(layer, wanted, shots, sent, money=budget - runner.spent)
            for labels, bits in runner.run(submissions(sweeps, plan.limits, plan.price)):
                measurement.add(layer, labels, bits)
                meter.job_done(bits.shape[0] * bits.shape[1])
