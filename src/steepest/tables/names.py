"""Column names: making them distinct, matching them loosely, and what they hint at."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from steepest.errors import InputError, suggest


def distinct_names(written: Iterable[str | None]) -> list[str]:
    """Trim each name, number the repeats, and call an unnamed column by its place."""
    tidy = [unicodedata.normalize("NFC", " ".join((name or "").split())) for name in written]
    # Polars takes * and ^...$ for patterns, wherever they are used as names.
    tidy = [f"{name} " if re.fullmatch(r"\*|\^.*\$", name) else name for name in tidy]
    reserved, names = set(tidy), dict[str, None]()
    last_copy: dict[str, int] = {}
    for place, given in enumerate(tidy, 1):
        name = stem = given or f"column_{place}"
        while name in names or (name != given and name in reserved):
            last_copy[stem] = last_copy.get(stem, 1) + 1
            name = f"{stem}_{last_copy[stem]}"
        names[name] = None
    return list(names)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def loosely(name: str) -> str:
    """The same for `Order Id`, `order_id` and `orderId`."""
    return re.sub(r"(?<=\w)[ _.-]+(?=\w)", "", _folded(name))


def match_names(wanted: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """Pair wanted names with present ones: exactly, else by the only loose match."""
    wanted = list(wanted)
    found: dict[str, str] = {}
    for fold in (str, _folded, loosely):
        taken = set(found.values())
        candidates: dict[str, list[str]] = {}
        for name in present:
            if name not in taken:
                candidates.setdefault(fold(name), []).append(name)
        for name in wanted:
            if name not in found and len(candidates.get(fold(name), ())) == 1:
                found[name] = candidates[fold(name)].pop()
        if len(found) == len(wanted):
            break
    return found


def require_name(name: str, present: Collection[str], owner: str, what: str = "column") -> str:
    """Return the present name that `name` means, or raise with the nearest one."""
    found = match_names([name], present)
    if not found:
        hint = suggest(name, present) or f" It has {listed(present)}."
        raise InputError(f"{owner} has no {what} {name!r}.{hint}")
    return found[name]


def listed(items: Iterable[str], most: int = 8) -> str:
    shown = [quoted(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def quoted(value: object, longest: int = 60) -> str:
    text = str(value)
    return repr(text if len(text) <= longest else text[: longest - 3] + "...")


def words_in(name: str) -> str:
    """As "order id" for `OrderId` and `order_id`."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _hint(pattern: str, name: str) -> bool:
    return re.search(pattern, words_in(name.replace("#", " no "))) is not None


def names_a_code(name: str) -> bool:
    """Whether whole numbers under this name are labels, even where they repeat."""
    owners = "user|customer|client|item|product|order|movie|store|patient|person|employee|emp|row"
    return _hint(
        rf"^id\b|\b(({owners})?id|uuid|guid|zip|zip ?code|post ?code|postal code|plz)$", name
    )


def names_an_id(name: str) -> bool:
    """Whether distinct values under this name merely tell the rows apart."""
    return names_a_code(name) or _hint(
        r"^(index|idx|row|rownames|unnamed 0)$|(^| )(key|code|no|nr|number|serial|ref|sku)$", name
    )


def names_a_date(name: str) -> bool:
    return _hint(
        r"\b(date|datum|fecha|dob|birthday|datetime|timestamp)\b|(?<!candi|.vali|..man)date$"
        r"|^(day|month|week|time|when|created|updated|joined|signup)$|ed (at|on)$",
        name,
    ) and not _hint(r"\bto date$|^(update|mandate|validate)$", name)


def names_a_step(name: str) -> bool:
    """Whether 1, 2, 3, ... under this name is a measurement, not a row counter."""
    steps = "x|y|t|time|year|quarter|month|week|day|hour|minute|second|age|step|period|rank|level"
    return _hint(rf"\b({steps})s?\b", name)
