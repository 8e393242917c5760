"""Look inside text encoders: `encoderscope.density(data, encoder=...)`, and likewise every other analysis.

Each name loads on first use. _names.py declares them, and __init__.pyi lists them for editors.
"""

from encoderscope._names import __dir__ as __dir__
from encoderscope._names import __getattr__ as __getattr__
