"""What a report holds, which its compression hides from a search of the file."""

import json
from collections import defaultdict

from flows.report.parts import unpacked


def report_text(path):
    return "\n".join(part.decode() for kind, part in unpacked(path.read_bytes()) if kind != "library")


def report_parts(path):
    parts = defaultdict(list)
    for kind, part in unpacked(path.read_bytes()):
        parts[kind].append(part if kind == "library" else json.loads(part))
    return parts
