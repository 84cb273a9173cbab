"""Which rows and units get shots in each round.

Fixed shots are one round. With "auto", a class stays in the race while it trails the leader by less
than `CLEAR_LEAD` standard errors, and only the units that the race depends on run again. The choice
rests on measured counts and on the plan's forecast, and never on the closed form of the rows.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from qrbm_compile.ir.arrays import Mask
from qrbm_compile.planning.choice import AUTOMATIC_SHOTS, shots_until_bias
from qrbm_compile.planning.plan import MOST_ROUNDS, Plan, Rounds, with_queueing
from qrbm_compile.runtime.measurement import Measurement
from qrbm_compile.support.leads import rivals

_BIAS_DECIDES = 0.3  # Shots stop once their variance is below this share of the bias's square.
# The share of the rows that may stay unclear. Most of those get the right class all the same.
_FEW_ROWS, _FEW_ROWS_WITH_BUDGET = 0.08, 0.02


class Round(NamedTuple):
    wanted: list[Mask]  # For each layer, (rows, units).
    shots: list[int]  # For each layer.
    expected_shots: int  # Of this round and later ones.


class Policy:
    """Gives one round after another."""

    def __init__(self, plan: Plan, rows: Mask) -> None:
        self._plan, self._rows = plan, rows
        self._done, self._rounds_left = 0, MOST_ROUNDS if plan.automatic else 1

    def next_round(self, measurement: Measurement, spent: float) -> Round:
        """After the last round, the rounds expect no shots."""
        plan = self._plan
        racing = self._rows[:, None].repeat(plan.program.layers[-1].outputs, axis=1)
        if self._done:
            racing &= contenders(measurement) if self._rounds_left else False
        wanted = plan.program.needed(racing)
        pairs = zip(plan.banks, wanted, strict=True)
        tasks = [[int(bank.tasks(own).sum()) for bank in banks] for banks, own in pairs]
        rounds = plan.rounds
        if self._done:
            rounds = self._replan(tasks, racing, plan.most - spent) if racing.any() else ()
        if not rounds:
            return Round(wanted, [0] * len(wanted), 0)
        shots, bill = plan.layer_shots(rounds[0] - self._done), plan.bill(rounds, self._done, tasks)
        self._done, self._rounds_left = rounds[0], self._rounds_left - 1
        return Round(wanted, shots, bill.shots)

    def _replan(self, tasks: list[list[int]], racing: Mask, money: float) -> Rounds:
        """The rounds that take the unclear rows furthest for the money that is left."""
        plan, done = self._plan, self._done

        def cheapest(top: int) -> tuple[float, Rounds]:
            stairs = plan.stairs(top, done, self._rounds_left)
            prices = {rounds: plan.bill(rounds, done, tasks).cost for rounds in stairs}
            best = min(prices, key=lambda rounds: with_queueing(prices[rounds], rounds), default=())
            return prices.get(best, 0), best

        # A model may have closer races than planned. Their number falls as the root of the shots.
        tolerated = _FEW_ROWS if plan.budget is None else _FEW_ROWS_WITH_BUDGET
        needed = done * (racing.any(axis=1).sum() / plan.data_rows / tolerated) ** 2
        most = max(plan.rounds[-1], min(needed, shots_until_bias(plan)))
        tops = [top for top in AUTOMATIC_SHOTS if top <= most]
        place = bisect_right(tops, money, key=lambda top: cheapest(top)[0])
        return cheapest(tops[place - 1])[1] if place else ()


def contenders(measurement: Measurement) -> Mask:
    """The (row, output) that more shots could still make the winner, or unseat."""
    outputs, (of_shots, of_bias) = measurement.outputs, measurement.variances()
    close = rivals(outputs, of_shots + of_bias) & (of_shots > _BIAS_DECIDES * of_bias)
    close[np.arange(len(outputs)), outputs.argmax(axis=1)] = close.any(axis=1)
    return np.asarray(close)
