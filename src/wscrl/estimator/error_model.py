"""How far a what-if can be off, in each column."""

from dataclasses import dataclass

from wscrl.arrays import Floats


@dataclass(frozen=True)
class ErrorModel:
    """A cell's variance is `floor`, and grows with each variable's squared change.

    Attributes:
        floor: Shape (columns,). It holds the noise of measuring again.
        growth: Shape (variables, columns), for a change of any code.
        held_growth: The same for that of a held code, with all that follows from it.
        code_errors: By how much each code misses its variable, as a standard deviation.
    """

    floor: Floats
    growth: Floats
    held_growth: Floats
    code_errors: Floats
