"""Predict protein flexibility (crystallographic B-factors) from structure or sequence.

The public names are listed in `__init__.pyi`. Each is imported on first use, which keeps the
command line quick to start.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
