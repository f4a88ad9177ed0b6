"""rclab: a lab bench for reservoir computing on an FPGA. See docs/scripting.md."""

import lazy_loader

__version__ = "0.3.0.dev0"

# __init__.pyi lists the names. Each loads on first use, so that `rclab --help` waits for none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
