"""Which rows and units get shots in each round.

Fixed shots are one round. With "auto", a class stays in the race while it trails the leader by less
than `CLEAR_LEAD` standard errors, and only the units that the race depends on run again. The choice
rests on measured counts and on the plan's forecast, and never on the closed form of the rows.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from qrbm_compile.ir.arrays import Floats, Mask
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.passes.cost_model import MEAN_ABSOLUTE, QUEUE_WORTHY_SAVING, TOLERABLE_ERROR
from qrbm_compile.planning.advice import remedy
from qrbm_compile.planning.choice import AUTOMATIC_SHOTS, useful_shots
from qrbm_compile.planning.plan import Plan, Rounds
from qrbm_compile.runtime.measurement import Measurement
from qrbm_compile.support.leads import rivals
from qrbm_compile.support.words import counted

_FEW_ROWS = 0.15  # The share of rows that the bias may leave undecided without a warning.
_BIAS_DECIDES = 0.3  # Shots stop once their variance is below this share of the bias's square.


class Round(NamedTuple):
    wanted: list[Mask]  # For each layer, (rows, units).
    shots: list[int]  # For each layer.
    expected: int  # All the shots of this round and later ones.


class Policy:
    """Gives one round after another."""

    def __init__(self, plan: Plan, rows: Mask) -> None:
        self._plan, self._rows = plan, rows
        self._done, self._rounds_left = 0, len(plan.rounds)

    def next_round(self, measurement: Measurement, spent: float) -> Round:
        """After the last round, the rounds expect no shots."""
        plan = self._plan
        racing = np.zeros((len(self._rows), plan.program.layers[-1].outputs), bool)
        if self._rounds_left:
            racing = self._rows[:, None] & (contenders(measurement) if self._done else ~racing)
        wanted = plan.program.needed(racing)
        pairs = zip(plan.banks, wanted, strict=True)
        tasks = [[int(bank.tasks(own).sum()) for bank in banks] for banks, own in pairs]
        rounds = plan.rounds
        if self._done:
            rounds = self._replan(tasks, plan.most - spent) if racing.any() else ()
        if not rounds:
            return Round(wanted, [0] * len(wanted), 0)
        shots, bill = plan.layer_shots(rounds[0] - self._done), plan.bill(rounds, self._done, tasks)
        self._done, self._rounds_left = rounds[0], len(rounds) - 1
        return Round(wanted, shots, bill.shots)

    def _replan(self, tasks: list[list[int]], money: float) -> Rounds:
        """The rounds that take the unclear rows furthest for the money that is left."""
        plan, done = self._plan, self._done

        def cheapest(top: int) -> tuple[float, Rounds]:
            priced = [
                (plan.bill(rounds, done, tasks).cost, rounds)
                for rounds in plan.stairs(top, done, self._rounds_left)
            ]
            return min(
                priced, key=lambda x: x[0] * QUEUE_WORTHY_SAVING ** len(x[1]), default=(0, ())
            )

        most = plan.rounds[-1] if plan.budget is None else useful_shots(plan)
        tops = [top for top in AUTOMATIC_SHOTS if top <= most]
        place = bisect_right(tops, money, key=lambda top: cheapest(top)[0])
        return cheapest(tops[place - 1])[1] if place else ()


def variances(measurement: Measurement) -> tuple[Floats, Floats]:
    """Each output's variance from shots, and the square of its bias, with earlier layers'."""
    inherited = np.zeros((2, len(measurement.X), 1))
    for layer, forecast in enumerate(measurement.plan.forecasts):
        estimate = measurement.estimate(layer)
        total = np.array([estimate.shot_variance, estimate.bias_variance])
        if layer and inherited.size:
            source, before = estimate.layer.source, measurement.estimate(layer - 1).layer
            reads = np.ones((len(before.units), len(estimate.layer.units)))
            if source.mask is not None:
                reads *= source.mask[np.ix_(before.units, estimate.layer.units)]
            of_inputs = inherited @ (reads / np.maximum(reads.sum(axis=0), 1))
            total += forecast.gain**2 * of_inputs
            total[0] += (forecast.shrinkage * of_inputs[0] * estimate.outputs) ** 2
        inherited = total
    return inherited[0], inherited[1]


def contenders(measurement: Measurement) -> Mask:
    """The (row, output) that more shots could still make the winner, or unseat."""
    outputs = measurement.estimate(len(measurement.counts) - 1).outputs
    of_shots, of_bias = variances(measurement)
    close = rivals(outputs, of_shots + of_bias) & (of_shots > _BIAS_DECIDES * of_bias)
    close[np.arange(len(outputs)), outputs.argmax(axis=1)] = close.any(axis=1)
    return close


def verdict(measurement: Measurement, rows: Mask) -> str | None:
    """A warning, if the noise that the finished run has shown puts its answers in doubt."""
    if isinstance(measurement.plan.program.network, RotationMachine):
        return None  # Its samples are held against the exact distribution instead.
    plan, outputs = (
        measurement.plan,
        measurement.estimate(len(measurement.counts) - 1).outputs[rows],
    )
    of_shots, of_bias = (own[rows] for own in variances(measurement))
    bias, scatter = np.sqrt(of_bias).mean(), np.sqrt(of_shots).mean()
    undecided = 0
    if not plan.program.joint and bias > TOLERABLE_ERROR / 4:
        undecided = int(rivals(outputs, of_bias).any(axis=1).sum())
    noisy = not plan.automatic and scatter > max(TOLERABLE_ERROR, 1.25 / plan.rounds[0] ** 0.5)
    if not (
        noisy or bias > TOLERABLE_ERROR / MEAN_ABSOLUTE or undecided > _FEW_ROWS * len(outputs)
    ):
        return None
    source = "as the twins measured it" if plan.mitigation == "twins" else "as we predict it"
    decides = (
        f" It alone leaves {counted(undecided, 'row')} of {len(outputs):,} without a clear class."
    )
    shots_help = scatter > bias and not plan.automatic
    shots = plan.layer_shots(plan.rounds[-1])
    return (
        f"The outputs err by about {scatter:.3f} from shots, and by {bias:.3f} from the device's "
        f"bias, {source}.{decides * bool(undecided)} "
        + ("More shots would help. " if shots_help else "More shots would not mend the bias. ")
        + remedy(
            plan.program, plan.forecasts, plan.mitigation, shots, len(outputs), shots_help=False
        )
    )
