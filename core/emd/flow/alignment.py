"""Temporary, until distillation imports these from core.emd.alignment."""

from core.emd.alignment import Text, Tokens, align, membership, tokenize

__all__ = ["Text", "Tokens", "align", "membership", "tokenize"]
