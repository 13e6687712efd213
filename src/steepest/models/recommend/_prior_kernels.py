"""One step of EM for the penalties of the users or of the items. See `ratings` for the model."""

import math

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

# In units of the ratings' deviation
PENALTIES = (1e-5, 1e6)
_LEAST_NOISE = 1e-6  # A variance. Float32 resolves no less
_RELEASE = 100.0


@kernel
def learn_penalties(
    cost: float,
    squares: Array,
    doubts: Array,
    noise: float,
    counts: tuple[int, int, int, int],
    entries: tuple[int, int],
    foreseen: Array,
    ceiling: float,
    penalty: Array,
) -> float:
    """Update `penalty`, and return the new estimate of the noise's variance.

    For each entry, `squares` and `doubts` total the rows' squared distances from the prior and
    their doubts, and `foreseen` is the mean square of the other side's prior.
    """
    (ratings, linked, rows, other_rows), (n_factors, bias) = counts, entries
    variances, fitted = squares.copy(), 0.0
    for number in range(n_factors + 1):
        f = number if number < n_factors else bias
        doubt = max(doubts[f] - (rows - linked) / penalty[f], 0.0)  # Empty rows say nothing
        variances[f] += noise * doubt + 1e-30
        # Degrees of freedom. Those of a factor that is all doubt have fitted no noise
        share = 1.0 if f == bias else math.sqrt(squares[f] / variances[f])
        fitted += (linked - penalty[f] * doubt) * share
        cost -= penalty[f] * squares[f]
    noise = max((cost + noise * fitted) / ratings, _LEAST_NOISE)
    # The strength of a pattern in pure noise
    chance = math.sqrt(noise * ratings / rows)
    other_chance = math.sqrt(noise * ratings / other_rows)
    for number in range(n_factors + 1):
        f = number if number < n_factors else bias
        found = linked * noise / variances[f]
        if f != bias:  # The ceiling is higher for a factor that the traits keep alive
            release = max(1.0, _RELEASE * foreseen[f] * other_chance / noise)
            found = min(found, ceiling * chance * release)
        penalty[f] = min(max(found, PENALTIES[0]), PENALTIES[1])
    return noise
