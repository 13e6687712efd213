"""From cells as they are written to numbers, dates and labels.

Each module offers a Polars expression that reads a cell as its `Column` says, and functions that
find out from the cells what the `Column` should say.
"""
