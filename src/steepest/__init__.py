"""Steepest: classical machine learning that is right by default, fast, and honest."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed once, in __init__.pyi, where editors see them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
