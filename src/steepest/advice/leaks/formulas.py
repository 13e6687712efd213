"""Leaks from which a numeric target can be computed: a copy, a sum, a product or a ratio.

Each is a least-squares fit on a few terms, of the target or of its logarithm.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from steepest.advice.leaks.sample import Sample, Suspect

# The share of the target's variance that a leak may miss
_ALONE, _TOGETHER, _EXACT = 0.015, 0.002, 1e-6
_SMALL_SET, _LONGEST_SUM = 3, 6
_WORTH_A_TERM = 3.0  # The factor by which more terms must cut the misses
_MOST_TERMS, _MULTIPLIED = 300, 4
_ROWS_A_TERM = 10

Terms = list[tuple[tuple[str, ...], np.ndarray]]  # The columns in each, and its values


@dataclass(frozen=True)
class _Fit:
    terms: tuple[int, ...]
    coef: np.ndarray
    missed: float


def find_formula(sample: Sample) -> Suspect | None:
    numbers, y = sample.numbers, sample.y.astype(float)
    plain: Terms = [((name,), v) for name, v in numbers.items() if np.isnan(v).mean() <= 0.5]
    if not plain:
        return None
    plain = _strongest(plain, y)
    with np.errstate(all="ignore"):
        logs = [(names, _finite(np.log(np.abs(values)))) for names, values in plain]
        logs = [term for term in logs if np.isnan(term[1]).mean() <= 0.5]
        log_y = _finite(np.log(np.abs(y)))
        products = [
            (first + second, _finite(values))
            for (first, a), (second, b) in combinations(_first_chosen(plain, y), 2)
            for values in (a * b, a / b, b / a)
        ]
    searches = (
        (plain, y, "a sum of multiples of them"),
        (logs + plain, log_y, "a product or ratio of them"),
        (plain + products, y, "a simple formula of them"),
    )
    for terms, target, form in searches:
        if not (fit := _smallest_fit(terms, target, sample.novelty)):
            continue
        names = {name for term in fit.terms for name in terms[term][0]}
        ordered = tuple(name for name in numbers if name in names)
        is_exact = fit.missed < _EXACT
        if len(names) == 1:
            return Suspect(
                ordered, f"it is {'' if is_exact else 'nearly '}a copy of the target", is_exact
            )
        has_unit_weights = np.allclose(np.abs(fit.coef), 1, atol=0.002 if is_exact else 0.05)
        is_plain = is_exact and has_unit_weights
        if is_plain and terms is plain:
            form = "their sum" if (fit.coef > 0).all() else "their difference"
        # The more columns it takes, the more it must look like bookkeeping and not like a law.
        is_bookkeeping = is_exact or has_unit_weights or target is log_y
        if len(names) <= (_LONGEST_SUM if is_plain else _SMALL_SET if is_bookkeeping else 2):
            return Suspect(
                ordered, f"the target is {'' if is_exact else 'nearly '}{form}", is_plain
            )
    return None


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < 1e140, values, np.nan)


def _standardised(columns: np.ndarray) -> np.ndarray:
    """Give each row of the array a mean of 0 and a length of 1, with its gaps at the mean."""
    known = ~np.isnan(columns)
    mean = np.nansum(columns, axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
    centred = np.where(known, columns - mean, 0)
    centred /= np.abs(centred).max(axis=1, keepdims=True).clip(1e-300)  # Tiny squares underflow
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1)


def _strongest(terms: Terms, y: np.ndarray) -> Terms:
    if len(terms) <= _MOST_TERMS:
        return terms
    pull = np.abs(_standardised(np.array([values for _, values in terms])) @ (y - y.mean()))
    return [terms[index] for index in np.sort(np.argsort(-pull)[:_MOST_TERMS])]


def _first_chosen(terms: Terms, y: np.ndarray) -> Terms:
    paths = _paths(np.array([values for _, values in terms]), y)
    return [
        terms[i] for i in sorted({i for path in paths if len(path) <= _MULTIPLIED for i in path})
    ]


def _smallest_fit(terms: Terms, y: np.ndarray, novelty: float) -> _Fit | None:
    """Return the fewest terms that all but reproduce `y`, unless more terms do much better.

    A leak leaves nothing for other columns to add. A strong cause does.
    """
    known = ~np.isnan(y)
    if known.mean() < 0.2 or known.sum() < 2 * _ROWS_A_TERM or np.ptp(y[known]) == 0:
        return None
    X, y = np.array([values[known] for _, values in terms]), y[known]
    fits = [_fit(X, y, chosen) for chosen in _paths(X, y)]
    least = min((fit.missed for fit in fits), default=1.0)
    enough = max(_WORTH_A_TERM * least, 1e-12)
    good = [fit for fit in fits if fit.missed <= min(enough, _ALONE * novelty)]
    if not good:
        return None
    best = min(good, key=lambda fit: (len(fit.terms), fit.missed))
    for term in best.terms:  # A term chosen early may have been a stand-in for later ones
        rest = tuple(other for other in best.terms if other != term)
        if rest and (smaller := _fit(X, y, rest)).missed <= enough:
            best = smaller
    is_alone = len({name for term in best.terms for name in terms[term][0]}) == 1
    return best if best.missed <= (_ALONE if is_alone else _TOGETHER) * novelty else None


def _paths(X: np.ndarray, y: np.ndarray) -> set[tuple[int, ...]]:
    """Forward selection from the best term, and from the best pair, which may be weak apart."""
    Z = _standardised(np.vstack([X, y]))
    gram = Z @ Z.T
    pull, overlap = gram[-1, :-1], gram[:-1, :-1]
    explained = pull**2 + (pull[:, None] - overlap * pull) ** 2 / (1 - overlap**2).clip(1e-10)
    best_pair = np.unravel_index(explained.argmax(), explained.shape)
    paths = set()
    for start in ([np.abs(pull).argmax()], list(best_pair)):
        left, chosen = gram.copy(), list[int]()
        while len(chosen) < min(_LONGEST_SUM, len(y) // _ROWS_A_TERM):
            gains = left[-1, :-1] ** 2 / left.diagonal()[:-1].clip(1e-10)
            term = int(start.pop() if start else gains.argmax())
            if left[term, term] < 1e-10:
                break
            left -= np.outer(left[term], left[term]) / left[term, term]
            chosen.append(term)
            paths.add(tuple(sorted(chosen)))
    return paths


def _fit(X: np.ndarray, y: np.ndarray, terms: tuple[int, ...]) -> _Fit:
    """Fit on the rows that have all these terms."""
    A = X[list(terms)].T
    complete = ~np.isnan(A).any(axis=1)
    A, y = A[complete], y[complete]
    if complete.mean() < 0.4 or len(y) < _ROWS_A_TERM * len(terms) or np.ptp(y) == 0:
        return _Fit(terms, np.zeros(len(terms)), 1.0)
    A, y = A - A.mean(axis=0), y - y.mean()
    scale, unit = np.abs(A).max(axis=0).clip(1e-150), np.abs(y).max()
    A, y = A / scale, y / unit
    coef = np.linalg.lstsq(A, y)[0]
    misses = y - A @ coef
    # One huge row can make up nearly all the variance, so the ordinary rows must fit too.
    ordinary = np.abs(y - np.median(y)) <= np.quantile(np.abs(y - np.median(y)), 0.98)
    spread = y[ordinary].var()
    among_ordinary = misses[ordinary].var() / spread / 3 if spread else 0.0
    return _Fit(terms, coef * unit / scale, float(max(misses.var() / y.var(), among_ordinary)))
