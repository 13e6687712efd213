"""Inputs that are read a part at a time: lazy frames, memory maps, spools and Dask collections."""
