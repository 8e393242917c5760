"""Layer flow: which layers of two models correspond, and where they differ."""
