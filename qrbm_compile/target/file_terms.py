"""The tables [price] and [limits] of a target file."""

import math
from dataclasses import asdict, fields, replace
from typing import Any

from qrbm_compile.errors import QRBMError, prefixed
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import SECONDS, GooglePrice, IBMPrice, Price
from qrbm_compile.target.spelling import choose
from qrbm_compile.target.vendors import IBM_LIMITS, CommonShotLimits

PRICE_KEYS = "formula", "unit", "per_job", "per_shot"
LIMIT_KEYS = *(field.name for field in fields(JobLimits)), "common_shots"

_FORMULAS: dict[str, type[Price]] = {"google": GooglePrice, "ibm": IBMPrice}
_OPTIONAL_LIMITS = "seconds", "row_shots", "rows"


def read_price(table: dict[str, Any]) -> Price:
    amounts = {key: table[key] for key in ("per_job", "per_shot") if key in table}
    for key, amount in amounts.items():
        if type(amount) not in (int, float) or not 0 <= amount < 1e12:
            raise QRBMError(f"{key}: Expected an amount of 0 or more, not {amount!r}.")
    unit = table.get("unit", SECONDS if "formula" in table else None)
    if not (isinstance(unit, str) and unit.strip() and unit.isprintable()):
        raise QRBMError('Give a unit, such as "USD", or the formula "google" or "ibm".')
    unit = SECONDS if unit.casefold() in ("s", "sec", "second", "seconds") else unit
    if "formula" in table:
        with prefixed("formula"):
            formula = choose(table["formula"], _FORMULAS, "formula")
        if unit != SECONDS:
            raise QRBMError(f"unit: A formula gives seconds, not {unit!r}.")
        return _FORMULAS[formula](**amounts)
    if "per_shot" not in amounts:
        raise QRBMError(f"Give per_shot, the amount in {unit} that each shot costs.")
    return Price(unit, **amounts)


def read_limits(table: dict[str, Any], price: Price) -> JobLimits:
    """A limit that the table leaves out is IBM's under IBM's formula, and otherwise Google's."""
    usual = IBM_LIMITS if isinstance(price, IBMPrice) else JobLimits()
    limits = limits_table(usual) | table
    if not isinstance(common_shots := limits.pop("common_shots"), bool):
        raise QRBMError(f"common_shots: Expected true or false, not {common_shots!r}.")
    for key, limit in limits.items():
        if limit == math.inf and key in _OPTIONAL_LIMITS:
            limits[key] = None
        elif type(limit) not in ((int, float) if key == "seconds" else (int,)):
            raise QRBMError(f"{key}: Expected a whole number, not {limit!r}.")
    return replace(CommonShotLimits() if common_shots else JobLimits(), **limits)


def price_table(price: Price) -> dict[str, Any]:
    table = {"unit": price.unit, "per_job": price.per_job, "per_shot": price.per_shot}
    formula = next((name for name, kind in _FORMULAS.items() if isinstance(price, kind)), None)
    return {"formula": formula, **table} if formula else table


def limits_table(limits: JobLimits) -> dict[str, Any]:
    table = {key: math.inf if limit is None else limit for key, limit in asdict(limits).items()}
    return table | {"common_shots": isinstance(limits, CommonShotLimits)}
