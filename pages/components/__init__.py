"""Widgets that the pages share."""

import os

# Drawing a flow solves a small transport problem, and POT would import each of these frameworks that it finds.
for _framework in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
    os.environ.setdefault(f"POT_BACKEND_DISABLE_{_framework}", "1")
