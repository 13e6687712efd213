"""Decide whether a table is held or streamed, and settle a streamed one's columns."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from steepest.tables.alike import joined
from steepest.tables.clues import Clues
from steepest.tables.formats.pieces import Pieces, Size
from steepest.tables.limits import MOST_CELLS
from steepest.tables.meaning import ColumnReader
from steepest.tables.memory import Memory
from steepest.tables.reader import Wanted, load_table, name_of, read_columns
from steepest.tables.stream.recipe import Recipe
from steepest.tables.stream.sample import BYTES_FOR_A_ROW, Sample
from steepest.tables.stream.survey import Survey
from steepest.tables.stream.table_stream import TableStream
from steepest.tables.stream.tally import Tally
from steepest.tables.table import Column, ReadOptions, StartAgain, Table

_NO_OPTIONS = ReadOptions()
_COPIES_TO_READ = 4  # The file, its cells as text, and those typed


def open_table(
    source: Any,
    options: ReadOptions = _NO_OPTIONS,
    memory: Memory | str | float | None = None,
    *,
    expect: Sequence[Column] | None = None,
    optional: Collection[str] = (),
    only: Collection[str] | None = None,
    skip: Collection[str] = (),
    verbatim: bool = True,
    copies: float = 8,
    seed: int = 0,
) -> Table | TableStream:
    """`load_table` if the job fits in `memory`, and otherwise a stream with the same columns.

    `copies` is how many times the size of its typed rows the job needs. It also sets the size of a
    stream's sample, which `seed` draws. A bad row is an error here, not in a later pass.
    """
    if isinstance(source, Table):
        return source
    memory, wanted = Memory.of(memory), Wanted(expect, optional, only, skip)
    pieces = Pieces(source, options, memory, expect or ())
    if _fits(pieces.size(), memory, copies):
        return load_table(pieces.source, options, verbatim=verbatim, **vars(wanted))
    return stream_table(pieces.source, options, memory, wanted, copies, seed, verbatim=verbatim)


def stream_table(
    source: Any,
    options: ReadOptions,
    memory: Memory,
    wanted: Wanted,
    copies: float,
    seed: int,
    *,
    verbatim: bool = True,
) -> TableStream:
    """`open_table` for a table that is known not to fit."""
    expect = wanted.expect
    pieces = Pieces(source, options, memory, expect or ())
    as_written: set[str] = set()
    while True:
        sample = Sample(memory, copies, seed, is_learnt_from=expect is None)
        survey = Survey(name_of(source), wanted, memory, sample, verbatim, as_written)
        try:
            survey.read(pieces.read(verbatim or bool(expect) or bool(as_written)))
            return _settled(survey, wanted, options, pieces.notes, as_written)
        except StartAgain:
            continue


def _fits(size: Size, memory: Memory, copies: float) -> bool:
    needed = size.bytes * max(copies, _COPIES_TO_READ) + size.rows * BYTES_FOR_A_ROW
    return needed <= memory.spare and size.bytes <= 8 * MOST_CELLS


def _settled(
    survey: Survey,
    wanted: Wanted,
    options: ReadOptions,
    notes: tuple[str, ...],
    as_written: set[str],
) -> TableStream:
    positions, found = survey.sampled()
    clues, readers, in_sample = Clues(survey.name, found, options), [], []
    named = wanted.among(survey.name, found)
    for written, known in named:
        tally = survey.tallies[written]
        cells, places = _evidence(found.raw[written], positions, tally)
        census = tally.census(partial(_place, survey.place, places))
        readers.append(ColumnReader(cells, clues, known, census))
        in_sample.append(np.isin(places, positions, assume_unique=True))
    columns, typed, more_notes = read_columns(readers, found.raw)
    recipes = [
        Recipe.of(reader, written, cells.dtype)
        for reader, (written, _), cells in zip(readers, named, typed, strict=True)
    ]
    if (
        hasty := {r.written for r in recipes if _was_hasty(r, survey.tallies[r.written])}
        - as_written
    ):
        as_written |= hasty
        raise StartAgain

    _parse_text(survey, recipes)
    typed = [c.filter(k).cast(r.dtype) for c, k, r in zip(typed, in_sample, recipes, strict=True)]
    frame = pl.DataFrame(typed or None, height=len(positions))
    sample = Table(survey.name, found.raw, frame, columns, found.file_rows, notes + more_notes)
    return TableStream(survey, recipes, sample, positions)


def _evidence(
    sampled: pl.Series, positions: np.ndarray, tally: Tally
) -> tuple[pl.Series, np.ndarray]:
    """The sample's cells and the witnesses, in the table's order, and their positions."""
    more, witnesses = tally.witnesses()
    places, order = np.unique(np.concatenate([positions, more]), return_index=True)
    cells = joined([sampled.to_frame(), *witnesses])
    return cells.to_series().gather(order), places


def _place(locate: Callable[[int], str], positions: np.ndarray, row: int) -> str:
    return locate(int(positions[row]))


def _was_hasty(recipe: Recipe, tally: Tally) -> bool:
    """Whether cells were parsed as plain numbers or dates that later rows show to be otherwise."""
    if recipe.dtype == pl.String:
        return tally.has_uncounted or (tally.has_parsed and tally.has_text)
    return recipe.mark == "," and tally.has_parsed and tally.has_fractions


def _parse_text(survey: Survey, recipes: Sequence[Recipe]) -> None:
    """Parse, once, the cells that could not be read before their spelling was known."""
    parsing = {recipe.written: recipe for recipe in recipes if recipe.parses}
    labels = {recipe.written: recipe for recipe in recipes if recipe.has_many_labels}
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for piece in survey.pieces:
            slow = {name: parsing[name] for name in piece.texts if name in parsing} | labels
            plain = piece.plain() if slow else pl.DataFrame()
            jobs = {
                n: pool.submit(r.parsed, plain[n], piece.place)
                for n, r in slow.items()
                if n in plain
            }
            if jobs:
                parsed = pl.DataFrame({name: job.result() for name, job in jobs.items()})
                piece.parsed.append(survey.shelf.put(parsed))
