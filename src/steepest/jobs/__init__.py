"""A table in, a result out. What the command line can do, Python can."""
