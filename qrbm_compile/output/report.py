"""A program's costs, ready to be shown."""

from qrbm_compile.output.costs import Costs
from qrbm_compile.output.summary import describe
from qrbm_compile.support.blocks import as_html, as_text


class Report(Costs):
    """What a program costs and how far it will err. Print it, or show it in a notebook."""

    def __str__(self) -> str:
        return as_text(describe(self))

    def _repr_html_(self) -> str:
        return as_html(describe(self))
