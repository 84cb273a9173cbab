"""A run's circuits, shots and rounds, with what they will cost before anything is run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, erf, log2, sqrt
from typing import NamedTuple

import numpy as np

from qrbm_compile.compiled import CompiledNetwork
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.forecast import LayerForecast, output_error
from qrbm_compile.planning.advice import warnings_for
from qrbm_compile.planning.banks import Bank, Banks, circuits
from qrbm_compile.support.leads import CLEAR_LEAD
from qrbm_compile.support.words import counted, priced
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import SECONDS, JobSize, Price

TWINS = 48  # Calibration inputs for each circuit.
FEWEST_SHOTS = 4  # Automatic shots give a unit at least so many in a round.
MOST_ROUNDS = 3
_HEADROOM = 3  # Without a budget, close races may take this many times the expected price.

# Ways to divide shots among rounds: with (16, 4), an unclear row has 1/16 of its final shots after
# the first round, and 1/4 after the second.
_STAIRS = (), (3,), (8,), (16,), (9, 3), (16, 4), (36, 6), (64, 8)

Rounds = tuple[int, ...]  # The shots that an output has after each round, if it runs in all.
Tasks = Sequence[Sequence[float]]  # How many each bank of each layer has in a round.


class Bill(NamedTuple):
    jobs: int = 0  # Submissions, each of which waits in the queue once.
    rows: int = 0
    shots: int = 0
    cost: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What a run sends. Totals include mitigation, and are expectations if there are later rounds.

    Attributes:
        forecast: Is called only if errors matter, since the closed form takes time to load.
        rounds: The shots of an output after each round, for a row that stays unclear.
        automatic: Whether the shots are "auto". Earlier layers then get shots of their own.
        by_blur: Whether only `blur` counts as error. Where the user has ruled out twins, lost
            contrast would otherwise make all shots and frames look useless.
    """

    program: CompiledNetwork
    banks: Banks
    forecast: Callable[[], tuple[LayerForecast, ...]]
    price: Price
    limits: JobLimits
    data_rows: int
    mitigation: str
    rounds: Rounds
    automatic: bool = False
    by_blur: bool = False
    budget: float | None = None

    @property
    def forecasts(self) -> tuple[LayerForecast, ...]:
        return self.forecast()

    @property
    def jobs(self) -> int:
        """How often the run submits. On IBM, one submission holds several circuits."""
        return self._expected.jobs

    @property
    def rows(self) -> int:
        """Sweep rows."""
        return self._expected.rows

    @property
    def shots(self) -> int:
        return self._expected.shots

    @property
    def mitigation_shots(self) -> int:
        return TWINS * sum(map(sum, self.twin_shots))

    @property
    def cost(self) -> float:
        """The expected price, in `unit`."""
        return self._expected.cost

    @cached_property
    def most(self) -> float:
        """The price that the run never exceeds."""
        if not self._adapts:
            return self.cost
        if self.budget is not None:
            return self.budget
        return max(self.bill(self.rounds, all_unclear=True).cost, _HEADROOM * self.cost)

    @property
    def unit(self) -> str:
        return self.price.unit

    @property
    def seconds(self) -> float | None:
        """The price, if that is processor time."""
        return self.cost if self.unit == SECONDS else None

    @property
    def programs(self) -> int:
        """The number of different circuits."""
        return len(circuits(self.banks))

    @cached_property
    def error(self) -> float:
        """The predicted mean absolute error of outputs that run in all rounds."""
        return self.error_at(self.rounds[-1])

    @cached_property
    def blur(self) -> float:
        """The error if lost contrast were restored for free. It decides which class wins."""
        return self._error("perfect", self.rounds[-1])

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to run this, each with what would help."""
        shots = self.layer_shots(self.rounds[-1])
        return warnings_for(self.program, self.forecasts, self.mitigation, shots, self.data_rows)

    def error_at(self, shots: int) -> float:
        """At least the `blur`: outputs that noise pulls to ½ can err little, yet tell nothing."""
        blur = self._error("perfect", shots)
        return blur if self.by_blur else max(blur, self._error(self.mitigation, shots))

    def layer_shots(self, shots: int) -> list[int]:
        """Each layer's shots in a round that gives the outputs so many."""
        if not self.automatic:
            return [shots] * len(self.banks)
        return [
            _round_number(max(FEWEST_SHOTS, shots * share), banks[0].frames if banks else 1)
            for share, banks in zip(self._shot_shares, self.banks, strict=True)
        ]

    @cached_property
    def twin_shots(self) -> list[list[int]]:
        """The shots of each twin, for each bank.

        All tasks of a copy share its twins, whose best total grows as the root of the tasks.
        """
        found = [[0] * len(banks) for banks in self.banks]
        first, last = (self.layer_shots(self.rounds[end]) for end in (0, -1))
        for layer, banks in enumerate(self.banks if self.mitigation == "twins" else ()):
            for number, bank in enumerate(banks):
                rows = self.data_rows * len(bank.grid) / bank.copies
                shots = ceil(last[layer] * sqrt(rows * self._mean_share_of_shots) / TWINS)
                if self.limits.circuits > 1:
                    shots = _commensurate(shots, first[layer], bank.frames)
                found[layer][number] = shots
        return found

    def bill(
        self,
        rounds: Rounds,
        done: int = 0,
        tasks: Tasks | None = None,
        *,
        all_unclear: bool = False,
    ) -> Bill:
        """What these rounds are expected to take, once the outputs have `done` shots.

        `tasks` are those of the first of them. The default is all.
        """
        if tasks is None:
            tasks = [[self.data_rows * len(bank.grid) for bank in layer] for layer in self.banks]
        at_first, total = self._unclear(done), np.zeros(len(Bill._fields))
        for before, after in zip((done, *rounds), rounds, strict=False):
            unclear, shots = self._unclear(before), self.layer_shots(after - before)
            for layer, own in enumerate(tasks):
                kept = 1.0 if all_unclear else unclear[layer] / at_first[layer]
                counts = [kept * count for count in own]
                total += self.bill_for(self._sweeps(layer, counts, shots[layer], first=not before))
        return Bill(int(total[0]), int(total[1]), int(total[2]), float(total[3]))

    def bill_for(self, sweeps: Iterable[JobSize]) -> Bill:
        """For the sweeps of one layer in one round."""
        submissions = self.limits.submissions(sweeps, self.price)
        jobs = [(job, repeats) for own, repeats in submissions for job in own]
        count = sum(repeats for _, repeats in submissions)
        return Bill(
            jobs=count,
            rows=sum(repeats * job.rows for job, repeats in jobs),
            shots=sum(repeats * job.rows * job.shots for job, repeats in jobs),
            cost=count * self.price.per_job + sum(n * self.price.of(job) for job, n in jobs),
        )

    def stairs(self, top: int, done: int = 0, most: int = MOST_ROUNDS) -> Iterator[Rounds]:
        """Ways to bring unclear outputs from `done` shots to `top`, in at most so many rounds."""
        for fewer in _STAIRS if self._adapts else _STAIRS[:1]:
            rounds = (*(top // times for times in fewer), top)
            if len(rounds) <= most and rounds[0] >= done + max(done // 2, FEWEST_SHOTS):
                yield rounds

    def in_best_rounds(self, top: int) -> "Plan":
        """The cheapest plan that gives unclear outputs this many shots."""
        plans = (replace(self, rounds=rounds) for rounds in self.stairs(top))
        return min(plans, key=lambda plan: with_queueing(plan.cost, plan.rounds))

    def _error(self, mitigation: str, shots: int) -> float:
        return output_error(self.forecasts, mitigation, self.layer_shots(shots), self.data_rows)

    def _sweeps(self, layer: int, tasks: list[float], shots: int, first: bool) -> Iterator[JobSize]:
        banks: Sequence[Bank] = self.banks[layer]
        for bank, count, twin_shots in zip(banks, tasks, self.twin_shots[layer], strict=True):
            yield from bank.sweeps(TWINS, twin_shots if first else 0)
            yield from bank.sweeps(ceil(count / bank.copies), shots)

    @property
    def _adapts(self) -> bool:
        """Whether measured outputs decide what is run."""
        return self.automatic and self.program.layers[-1].outputs > 1

    @cached_property
    def _expected(self) -> Bill:
        return self.bill(self.rounds)

    @cached_property
    def _shot_shares(self) -> list[float]:
        """Each layer's shots over the outputs', for the least variance at equal price.

        A layer gets shots in proportion to how far its noise moves the outputs, and fewer the more
        sweep rows it has.
        """
        rows = [sum(len(bank.grid) / bank.copies for bank in layer) or 1 for layer in self.banks]
        own = [x.gain + cost_model.SHRINKAGE_WEIGHT * x.shrinkage for x in self.forecasts[:0:-1]]
        gains = np.cumprod([1, *own])[::-1]
        return list(np.clip(gains * np.sqrt(rows[-1] / np.array(rows)), 1 / 16, 4))

    @cached_property
    def _mean_share_of_shots(self) -> float:
        """The shots of an average output, over those of one that stays unclear."""
        steps = zip((0, *self.rounds), self.rounds, strict=False)
        return sum(self._unclear(a)[-1] * (b - a) for a, b in steps) / self.rounds[-1]

    def _unclear(self, shots: int) -> list[float]:
        """The share of each layer's tasks that a typical classifier still needs after these."""
        if not shots:
            return [1.0] * len(self.banks)
        classes = self.program.layers[-1].outputs
        scatter = sqrt(2 * self._variance(shots))
        margin = CLEAR_LEAD * scatter - cost_model.TYPICAL_LEAD
        close = (1 + erf(margin / sqrt(2 * (scatter**2 + cost_model.LEAD_SPREAD**2)))) / 2
        rows = 1 - (1 - close) ** (classes - 1)
        outputs = (close * (classes - 1) + rows) / classes
        return [min(rows, outputs * readers) for readers in self.program.outputs_per_unit]

    def _variance(self, shots: int) -> float:
        """Of a typical output, as a run estimates it from its counts."""
        variance = 0.0
        for layer, own in zip(self.forecasts, self.layer_shots(shots), strict=True):
            of_counts = cost_model.TYPICAL_SHOT_VARIANCE / (own + 4) / max(layer.signal, 0.01) ** 2
            variance = layer.gain**2 * variance + of_counts
        return variance

    def __str__(self) -> str:
        share = f" ({self.mitigation_shots:,} for mitigation)" if self.mitigation_shots else ""
        counts = f"jobs: {self.jobs:,}, sweep rows: {self.rows:,}, shots: {self.shots:,}{share}"
        price = f"{counts}, price: {priced(self.cost, self.unit)}"
        if not self._adapts:
            return price
        expected = f"expected in {counted(len(self.rounds), 'round')}"
        return f"{price} ({expected}), at most {priced(self.most, self.unit)}"

    def __repr__(self) -> str:
        return f"Plan({self})"


def with_queueing(price: float, rounds: Rounds) -> float:
    """A price by which to choose rounds, since each costs a wait in the queue too."""
    return price * cost_model.QUEUE_WORTHY_SAVING ** len(rounds)


def _round_number(shots: float, frames: int) -> int:
    """About so many shots, which the frames and a high power of two divide."""
    step = max(frames, 2 ** int(log2(shots)) // 8)
    return step * round(shots / step)


def _commensurate(shots: int, other: int, frames: int) -> int:
    """About so many shots, as a multiple or divisor of `other`.

    The circuits of one job on IBM have equal shots, and rows are repeated to make up the rest.
    """
    divisors = (other // k for k in range(1, 17) if other % (k * frames) == 0)
    multiple = other * max(1, round(shots / other))
    return min([multiple, *divisors], key=lambda each: abs(log2(each / shots)))
