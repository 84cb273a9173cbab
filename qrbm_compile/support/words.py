"""Numbers and names as messages and reports write them."""

from datetime import UTC, datetime, timedelta
from typing import Any


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def listing(names: Any, most: int = 10, *, quote: bool = True) -> str:
    """The first few names, quoted."""
    shown = ", ".join(repr(str(name)) if quote else str(name) for name in list(names)[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def priced(amount: float, unit: str) -> str:
    """Such as "4.2 s", "14,400 s (4:00:00)" or "12.30 USD"."""
    if unit != "s":
        return f"{amount:,.{0 if unit == 'shots' else 2}f} {unit}"
    if amount < 3600:
        return f"{amount:,.{1 if amount < 100 else 0}f} s"
    return f"{amount:,.0f} s ({timedelta(seconds=round(amount))})"


def ago(time: str) -> str:
    """Such as "3 hours ago", for a time in ISO format."""
    then = datetime.fromisoformat(time).astimezone(UTC)
    minutes = max(0, int((datetime.now(UTC) - then).total_seconds() / 60))
    for unit, length in ("day", 24 * 60), ("hour", 60):
        if minutes >= 2 * length:
            return f"{counted(minutes // length, unit)} ago"
    return f"{counted(minutes, 'minute')} ago" if minutes else "just now"
