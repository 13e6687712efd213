"""`recommend`: from a table of ratings or purchases to a list for each user."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from steepest.core.arguments import as_whole
from steepest.errors import InputError
from steepest.jobs.outputs import Folder
from steepest.jobs.unsupervised.recommend.interactions import (
    Interactions,
    read_interactions,
)
from steepest.jobs.unsupervised.recommend.model import RecommenderModel
from steepest.jobs.unsupervised.recommend.trials import tune_and_test
from steepest.report.numbers import plural
from steepest.report.unsupervised.recommend import render
from steepest.storage.atomic import PathLike

RESULTS = "recommendations.csv"

_MOST_RECOMMENDATIONS = 100_000_000
_EXAMPLES, _ITEMS_AN_EXAMPLE = 4, 5


def recommend(
    table: Any,
    user: str,
    item: str,
    rating: str | None = None,
    *,
    top: int = 10,
    implicit: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> RecommenderModel:
    """Learn what each user of a file, or of a pandas or Polars frame, would like next.

    The keywords are the flags of `steepest recommend`, and `options` are those of `read_table`.
    Nothing is written unless `out` names a folder.
    """
    seed, top = as_whole(seed, "The seed", 0), as_whole(top, "--top", 1)
    folder = Folder.checked(out, overwrite, [RESULTS], [table])
    progress("Reading the table")
    roles = {"user": user, "item": item, "rating": rating}
    data, users, items, facts = read_interactions(table, options, roles, implicit)
    top = min(top, len(items))
    if top * len(users) > _MOST_RECOMMENDATIONS:
        most = _MOST_RECOMMENDATIONS // len(users)
        raise InputError(f"With {len(users):,} users, --top can be at most {most:,}.")
    settings, scores = tune_and_test(data, top, seed, progress)
    progress("Fitting on all the pairs")
    shortlister = settings.fit(data, seed)
    report = facts | scores | {"top": top, "settings": asdict(settings), "seed": seed}
    report["notes"] = _notes(data, facts)
    model = RecommenderModel(facts["user"], facts["item"], users, items, shortlister, top, report)
    report |= _examples(model, data)
    if folder is not None:
        progress("Writing the lists")
        folder.write(model, report, render(report), {RESULTS: model.recommendations()})
    return model


def _notes(data: Interactions, facts: dict[str, Any]) -> list[str]:
    notes, values = [], data.values
    if repeats := facts["rows"] - facts["pairs"]:
        merged = "counts were added" if data.liked_from is None else "ratings were averaged"
        notes.append(f"A user and item come up again in {plural(repeats, 'row')}: the {merged}.")
    if data.liked_from is not None and values.min() >= 0 and values.max() > 10 * data.liked_from:
        notes.append(f"{facts['rating']!r} looks like counts, not ratings. If so, add --implicit.")
    if facts["pairs"] < 2 * facts["users"]:
        notes.append("Most users have only one item, which says little about their taste.")
    return notes


def _examples(model: RecommenderModel, data: Interactions) -> dict[str, Any]:
    """A few users, from the least to the most active, and the most popular items."""
    users, items, links = model.users.values, model.items.values, data.links()
    shares = (np.arange(_EXAMPLES) + 0.5) / _EXAMPLES
    chosen = np.argsort(links.counts, kind="stable")[np.unique((shares * len(users)).astype(int))]
    lists = model.shortlister.lists(chosen, min(model.top, _ITEMS_AN_EXAMPLE))

    def names(values: np.ndarray) -> list[str]:
        return [str(value) for value in values[:_ITEMS_AN_EXAMPLE]]

    def favourites(place: int) -> np.ndarray:
        theirs = slice(links.starts[place], links.starts[place + 1])
        return items[links.partners[theirs][np.argsort(-links.values[theirs], kind="stable")]]

    counts = model.shortlister.choices.item_counts_
    return {
        "examples": [
            {
                "user": str(users[place]),
                "items": int(links.counts[place]),
                "favourites": names(favourites(place)),
                "recommended": names(items[lists.items[lists.users == place]]),
            }
            for place in chosen
        ],
        "popular": [
            {
                "item": str(items[place]),
                "users": int(counts[place]),
                "similar": names(model.similar(items[place], _ITEMS_AN_EXAMPLE).items),
            }
            for place in np.argsort(-counts, kind="stable")[: _EXAMPLES + 1]
        ],
    }
