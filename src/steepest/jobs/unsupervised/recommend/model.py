"""What `recommend` saves: it makes lists and predicts ratings, by the table's own ids."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from steepest.core.arguments import as_whole
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.predictions import Predictions, beside
from steepest.jobs.unsupervised.recommend.interactions import read_ids, read_untyped
from steepest.jobs.unsupervised.recommend.shortlists import Shortlister
from steepest.models.recommend.filtering import Ranking
from steepest.models.recommend.ids import Ids
from steepest.report.numbers import plural
from steepest.report.unsupervised.recommend import describe
from steepest.tables.names import distinct_names, match_names, require_name
from steepest.tables.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class RecommenderModel(Stored):
    """What `recommend` returns. `report` has the contents of report.json.

    A `table` is a path or a pandas or Polars frame, with the options of `read_table`.
    """

    user_column: str
    item_column: str
    users: Ids
    items: Ids
    shortlister: Shortlister
    top: int
    report: dict[str, Any]  # As in report.json

    def __repr__(self) -> str:
        return describe(self.report)

    def recommend(self, user: Any, n: int | None = None) -> Ranking:
        """The user's list. An unknown user is offered the most popular items."""
        place = self.users.place(user)
        found = self.shortlister.lists(np.array([place]), as_whole(n or self.top, "n", 1))
        fallback = "the most popular items" if place == len(self.users) else None
        return Ranking(self.items.values[found.items], found.scores, fallback)

    def similar(self, item: Any, n: int = 10) -> Ranking:
        """The items that the same users choose."""
        found = self.shortlister.choices.similar(self.items.place(item), n)
        return replace(found, items=self.items.values[found.items])

    def recommendations(self) -> pl.DataFrame:
        """Every known user's list, with a row for each item."""
        found = self.shortlister.lists(np.arange(len(self.users)), self.top)
        ids = (_cells(self.users)[found.users], _cells(self.items)[found.items])
        columns: list[Any] = [*ids, found.ranks, found.scores]
        names = [self.user_column, self.item_column, "rank", "score", "predicted_rating"]
        if (ratings := self.shortlister.ratings) is not None:
            columns.append(ratings.predict(np.column_stack((found.users, found.items))))
        return pl.DataFrame(dict(zip(distinct_names(names), columns, strict=False)))

    def predict(self, table: Any, **options: Any) -> np.ndarray:
        """The predicted rating, or liking, of each row's user for its item."""
        result = self.predict_with_notes(table, **options)
        if result.added != ["prediction"]:
            raise InputError(f"The table has no column {self.item_column!r}.")
        return result.table["prediction"].to_numpy()

    def predict_table(self, table: Any, **options: Any) -> pl.DataFrame:
        """The rows as they were, with a `prediction`; or if they name no items, with lists."""
        return self.predict_with_notes(table, **options).table

    def predict_with_notes(self, table: Any, **options: Any) -> Predictions:
        read = read_untyped(table, options)
        users = _places(
            read, require_name(self.user_column, read.raw.columns, read.name), self.users
        )
        ratings = self.shortlister.ratings
        item = match_names([self.item_column], read.raw.columns).get(self.item_column)
        notes = _unknown(users, self.users, "user", "the average user")
        if item is None:
            notes.append(f"There is no column {self.item_column!r}, so each row gets a list.")
            return beside(read, self._lists_in_columns(users), notes)
        items = _places(read, item, self.items)
        notes += _unknown(items, self.items, "item", "a rarely chosen one")
        if (users == len(self.users)).all() and (items == len(self.items)).all() and len(users) > 9:
            raise InputError(
                f"The model knows no user and no item of {read.name}. Check its columns."
            )
        predicted = (ratings or self.shortlister.choices).predict(np.column_stack((users, items)))
        return beside(read, {"prediction": predicted}, notes)

    def _lists_in_columns(self, users: np.ndarray) -> dict[str, pl.Series]:
        distinct, rows = np.unique(users, return_inverse=True)
        found, count = self.shortlister.lists(distinct, self.top), len(self.items)
        grid = np.full((len(distinct), min(self.top, count)), count)
        grid[np.searchsorted(distinct, found.users), found.ranks - 1] = found.items
        cells = _cells(self.items).extend_constant(None, 1)
        return {f"recommendation_{k}": cells[places[rows]] for k, places in enumerate(grid.T, 1)}

    def _check_state(self) -> None:
        choices = self.shortlister.choices
        if (len(choices.users_), len(choices.items_)) != (len(self.users), len(self.items)):
            raise InputError("the recommender does not fit its ids")
        describe(self.report)


def _cells(ids: Ids) -> pl.Series:
    """Whole numbers are written as such, so that a list joins with the user's other tables."""
    text = pl.Series([str(value) for value in ids.values.tolist()])
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(text) else text


def _places(table: Table, name: str, ids: Ids) -> np.ndarray:
    return ids.places(read_ids(table, name).to_numpy())


def _unknown(places: np.ndarray, ids: Ids, what: str, taken_for: str) -> list[str]:
    count = int((places == len(ids)).sum())
    note = f"The {what} is unknown in {plural(count, 'row')}, and is taken for {taken_for}."
    return [note] if count else []
