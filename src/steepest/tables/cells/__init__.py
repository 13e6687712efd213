"""From cells as they are written to numbers, dates and labels.

Each module offers `expression(cell, column)`, a Polars expression that depends on the `Column`
alone, and functions that find out from the cells what the `Column` should say.
"""
