"""Turning posts into words."""

from flows.text.tokens import tokenise

__all__ = ["tokenise"]
