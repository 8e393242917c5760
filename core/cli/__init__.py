"""The command line."""

from core.cli.app import main

__all__ = ["main"]
