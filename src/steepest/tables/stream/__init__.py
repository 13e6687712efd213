"""Tables larger than memory.

One reading of the input surveys it: it draws a sample, notes each cell that could change a column's
meaning, and puts parsed text aside. The usual reader then settles the columns from that evidence.
"""

from steepest.tables.stream.opening import open_table, stream_table
from steepest.tables.stream.table_stream import TableStream

__all__ = ["TableStream", "open_table", "stream_table"]
