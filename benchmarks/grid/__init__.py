"""The full timing table: `python -m benchmarks.grid`."""

import os

# OpenBLAS's idle threads then spin for 2 ** 24 cycles (5 ms), not 2 ** 28. Waiting for them to
# stop would otherwise take half of the table's time
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "24")
