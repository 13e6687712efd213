"""The table of coefficients, with standard errors where they are valid."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError


@dataclass
class Inference(Stored):
    """What a fit keeps for `summary()`, so that it need not keep the rows.

    `standard_errors` has a row for each output, intercept first, and NaN where none is valid.
    `degrees_of_freedom` are those of Student's t, or None for the normal distribution.
    """

    standard_errors: Array | None = None
    degrees_of_freedom: float | None = None
    statistics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def withheld(cls, reason: str) -> "Inference":
        return cls(notes=[f"No standard errors, intervals or p-values: {reason}."])


@dataclass(frozen=True, repr=False)
class Summary:
    """One entry a term in each array. Figures that are not valid are NaN, and `notes` say why."""

    title: str
    terms: list[str]
    coefficients: Array
    standard_errors: Array
    test_statistics: Array
    p_values: Array
    lower: Array
    upper: Array
    level: float
    statistics: dict[str, float]
    notes: list[str]

    @classmethod
    def of(
        cls,
        title: str,
        terms: list[str],
        estimates: Array,
        errors: Array,
        of: Inference,
        level: float,
    ) -> "Summary":
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = estimates / errors
        if (freedom := of.degrees_of_freedom) is None:
            tail, reach = special.ndtr(-np.abs(ratios)), special.ndtri((1 + level) / 2)
        else:
            tail = special.stdtr(freedom, -np.abs(ratios))
            reach = special.stdtrit(freedom, (1 + level) / 2)
        bounds = (estimates - reach * errors, estimates + reach * errors)
        figures = (estimates, errors, ratios, 2 * tail, *bounds)
        return cls(title, terms, *figures, level, dict(of.statistics), list(of.notes))

    def to_dict(self) -> dict[str, list[str] | Array]:
        """The table by columns, ready for `pandas.DataFrame` or `polars.DataFrame`."""
        return {
            "term": self.terms,
            "coefficient": self.coefficients,
            "standard_error": self.standard_errors,
            "test_statistic": self.test_statistics,
            "p_value": self.p_values,
            "lower": self.lower,
            "upper": self.upper,
        }

    def __repr__(self) -> str:
        columns = {"coefficient": self.coefficients}
        if not np.isnan(self.standard_errors).all():
            columns |= {
                "std. error": self.standard_errors,
                "p-value": self.p_values,
                f"lower {100 * self.level:g}%": self.lower,
                f"upper {100 * self.level:g}%": self.upper,
            }
        width = max(map(len, self.terms))
        lines = [self.title, " " * width + "".join(f"{name:>14}" for name in columns)]
        for term, *figures in zip(self.terms, *columns.values(), strict=True):
            cells = ("-" if np.isnan(figure) else f"{figure:.6g}" for figure in figures)
            lines.append(term.ljust(width) + "".join(cell.rjust(14) for cell in cells))
        facts = [f"{name.replace('_', ' ')} {value:.6g}" for name, value in self.statistics.items()]
        return "\n".join([*lines, *([", ".join(facts)] if facts else []), *self.notes])
