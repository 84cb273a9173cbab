"""Choose a run's banks, mitigation, shots and rounds, for the target's own price.

Every choice of banks gets a predicted error and a price. With fixed shots or a budget, the plan is
the cheapest whose error is close to the least. Automatic shots without a budget trade the two.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from math import ceil, inf, log
from operator import attrgetter
from typing import Literal, get_args

from qrbm_compile.compiled import CompiledNetwork
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count, check_number
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.forecast import LayerForecast, Probe, output_error, probes
from qrbm_compile.planning.banks import Banks, as_compiled, choices
from qrbm_compile.planning.plan import FEWEST_SHOTS, Plan
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.words import counted, priced
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import Price

Shots = int | Literal["auto"]

MAX_SHOTS = 10**8
MAX_ROWS = 10**8
# The shots that "auto" may give an output in all: from 4 to 16,384, in steps of 4%.
AUTOMATIC_SHOTS = sorted({round(FEWEST_SHOTS * 2 ** (step / 16)) for step in range(193)})
_BUDGET_WORTHY_LOSS = 1.03  # A budget is spent unless that gains less than this.


@dataclass(frozen=True)
class Order:
    """What a user asks of a run. The plan decides the rest."""

    shots: Shots = 1000
    mitigation: Mitigation = "auto"
    budget: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.shots, str) and self.shots != "auto":
            raise QRBMError(f"shots must be a whole number or 'auto', not {self.shots!r}.")
        if not isinstance(self.shots, str):
            vars(self)["shots"] = check_count(self.shots, "shots", most=MAX_SHOTS)
        checked_mitigation(self.mitigation)
        if self.budget is not None:
            vars(self)["budget"] = check_number(self.budget, "budget", least=0, most=1e18)


def plan(
    program: CompiledNetwork,
    rows: int = 1,
    shots: Shots = 1000,
    *,
    budget: float | None = None,
    mitigation: Mitigation = "auto",
    limits: JobLimits | None = None,
) -> Plan:
    """What `run` sends to a device for this many rows of data, and its price.

    For `sample`, give one row. The options are those of `run`.

    Args:
        limits: The most that one job may take. The default is the target's.
    """
    check_program(program)
    target = program.target
    order = Order(shots, mitigation, budget)
    return choose(program, rows, order, target.price, checked_limits(limits or target.limits))


def choose(
    program: CompiledNetwork,
    rows: int,
    order: Order,
    price: Price,
    limits: JobLimits,
    *,
    framed: bool = True,
) -> Plan:
    """The best plan for an order. Without `framed`, circuits run in their first frame only."""
    rows = check_count(rows, "The number of rows", most=MAX_ROWS)
    if order.shots == "auto" and not program.network.input_width:
        raise QRBMError("Each shot of a Boltzmann machine is one sample, so give their number.")
    probed = cache(partial(probes, program.network))
    drafts = [
        plan
        for banks in choices(program, rows, price, framed=framed)
        for plan in _drafts(program, probed, banks, rows, order, price, limits)
    ]
    if order.budget is not None:
        return _cheapest(_affordable(drafts, order.budget), _BUDGET_WORTHY_LOSS)
    if order.shots != "auto":
        return _cheapest(drafts, cost_model.PRICE_WORTHY_LOSS)
    first_guesses = (draft.in_best_rounds(_enough_shots(draft)) for draft in drafts)
    best = min(first_guesses, key=_regret)
    return min(map(best.in_best_rounds, _tops(best)[::-8]), key=_regret)


def in_compiled_order(
    program: CompiledNetwork, rows: int, order: Order, limits: JobLimits, *, framed: bool = True
) -> Plan:
    """The plan that runs the program's own circuits, one row of data in each."""
    rows = check_count(rows, "The number of rows", most=MAX_ROWS)
    check_count(order.shots, "shots", most=MAX_SHOTS)
    banks, price = as_compiled(program, framed=framed), program.target.price
    probed = partial(probes, program.network)
    return next(_drafts(program, probed, banks, rows, order, price, limits))


def shots_until_bias(plan: Plan) -> int:
    """The most shots that "auto" gives an output. With more, the device's bias would decide."""
    bias = plan.error_at(MAX_SHOTS)
    return _first_within(plan, bias * cost_model.PRICE_WORTHY_LOSS) or AUTOMATIC_SHOTS[-1]


def check_program(program: object) -> None:
    if not isinstance(program, CompiledNetwork):
        raise QRBMError(f"Expected a Program from compile(), not a {type(program).__name__}.")


def checked_mitigation(name: Mitigation) -> Mitigation:
    if name not in get_args(Mitigation):
        raise QRBMError(f"mitigation must be 'auto', 'none', 'readout' or 'twins', not {name!r}.")
    return name


def checked_limits(limits: object) -> JobLimits:
    if not isinstance(limits, JobLimits):
        raise QRBMError(f"limits must be a runtime.JobLimits, not {limits!r}.")
    return limits


def _drafts(
    program: CompiledNetwork,
    probed: Callable[[], list[Probe]],
    banks: Banks,
    rows: int,
    order: Order,
    price: Price,
    limits: JobLimits,
) -> Iterator[Plan]:
    """A plan of one round for each mitigation that may be the best on these banks."""

    @cache
    def forecast() -> tuple[LayerForecast, ...]:
        return tuple(
            probe.forecast((bank.stages, bank.grid) for bank in own)
            for probe, own in zip(probed(), banks, strict=True)
        )

    shots = cost_model.PLANNED_SHOTS if order.shots == "auto" else order.shots
    draft = Plan(program, banks, forecast, price, limits, rows, "none", (shots,))
    automatic = order.shots == "auto"
    by_blur = automatic and order.mitigation in ("none", "readout")
    draft = replace(draft, automatic=automatic, by_blur=by_blur, budget=order.budget)
    if order.mitigation == "none":
        yield draft
        return
    forecasts = forecast()
    plans = {name: replace(draft, mitigation=name) for name in forecasts[0].mitigations}
    if order.mitigation in plans or len(plans) == 1:
        yield plans.get(order.mitigation, draft)
        return
    errors = {name: output_error(forecasts, name, draft.layer_shots(shots), rows) for name in plans}
    if draft.automatic or order.budget is not None:  # The price will say whether twins pay.
        yield plans["twins"]
        del errors["twins"]
    yield plans[cost_model.best_mitigation(errors, program.target)]


def _cheapest(plans: list[Plan], tolerated_loss: float) -> Plan:
    if len(plans) == 1:
        return plans[0]
    for measure in attrgetter("error"), attrgetter("blur"):
        tolerated = tolerated_loss * min(map(measure, plans))
        plans = [plan for plan in plans if measure(plan) <= tolerated]
    return min(plans, key=lambda plan: (_rough(plan.cost), -plan.banks[-1][0].frames, plan.error))


def _first_within(plan: Plan, error: float) -> int | None:
    """The fewest automatic shots with at most this error, if any will do."""
    place = bisect_left(AUTOMATIC_SHOTS, True, key=lambda shots: plan.error_at(shots) <= error)
    return AUTOMATIC_SHOTS[place] if place < len(AUTOMATIC_SHOTS) else None


def _tops(plan: Plan) -> list[int]:
    """The shots that a plan may give the outputs that run in all of its rounds."""
    most = min(shots_until_bias(plan), _first_within(plan, cost_model.NEGLIGIBLE_ERROR) or inf)
    return [shots for shots in AUTOMATIC_SHOTS if shots <= most]


def _enough_shots(plan: Plan) -> int:
    return _first_within(plan, 0.75 * cost_model.ENOUGH_ERROR) or shots_until_bias(plan)


def _regret(plan: Plan) -> tuple[float, int]:
    """The price, times a penalty that rises steeply once the error is enough to change classes."""
    penalty = 1 + (plan.error / cost_model.ENOUGH_ERROR) ** 4
    return _rough(plan.cost * penalty), -plan.banks[-1][0].frames


def _rough(price: float) -> float:
    """Prices within about 1% are equal. Frames then win, as real chips have coherent errors that
    no calibration lists."""
    return round(log(price or 1), 2)


def _affordable(drafts: list[Plan], budget: float) -> list[Plan]:
    """Each draft with the most shots that the budget is expected to cover."""
    if drafts[0].automatic:
        drafts = [draft.in_best_rounds(FEWEST_SHOTS) for draft in drafts]
    if (least := min(draft.cost for draft in drafts)) > budget:
        unit = drafts[0].unit
        digits = 1 if unit == "shots" or least >= 100 else 10 if unit == "s" else 100
        rounded_up = ceil(least * digits) / digits
        fewer = "" if drafts[0].automatic else " Fewer shots need less."
        raise QRBMError(
            f"A budget of {budget:g} {unit} is too small for {counted(drafts[0].data_rows, 'row')} "
            f"on {drafts[0].program.target.name}, and no job was sent. The least that would do is "
            f"{priced(rounded_up + (rounded_up < least) / digits, unit)}.{fewer}"
        )
    return [_spending(draft, budget) for draft in drafts if draft.cost <= budget]


def _spending(draft: Plan, budget: float) -> Plan:
    if not draft.automatic:
        return draft
    tops = _tops(draft)
    place = bisect_right(tops, budget, key=lambda top: draft.in_best_rounds(top).cost)
    return draft.in_best_rounds(tops[place - 1])
