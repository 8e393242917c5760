"""The Layer flow page."""

import os

# The page solves small transport problems itself, and POT would import each of these frameworks that it finds.
for _framework in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
    os.environ.setdefault(f"POT_BACKEND_DISABLE_{_framework}", "1")
