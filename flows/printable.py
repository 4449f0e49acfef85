"""Keeps users' text from steering a terminal."""

import re

# Control characters but the line feed, and those that reorder text on screen.
UNPRINTABLE = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
REPLACEMENT = "\ufffd"


def printable(text: str) -> str:
    return re.sub(UNPRINTABLE, REPLACEMENT, text)
