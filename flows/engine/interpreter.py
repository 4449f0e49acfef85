"""Sets the interpreter up for a run."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# After each short query a thread must win back the interpreter's lock, by default only after 5 ms.
_SWITCH_SECONDS = 2**-10
# At the usual 700, collecting takes a fifth of a small night, most of it while libraries load.
_OBJECTS_PER_COLLECTION = 100_000


@contextmanager
def tuned_for_a_run() -> Iterator[None]:
    """Only what is changed is put back, so runs in several threads leave the caller's settings too."""
    seconds, (objects, *older) = sys.getswitchinterval(), gc.get_threshold()
    switches_seldom, collects_often = seconds > _SWITCH_SECONDS, 0 < objects < _OBJECTS_PER_COLLECTION
    if switches_seldom:
        sys.setswitchinterval(_SWITCH_SECONDS)
    if collects_often:
        gc.set_threshold(_OBJECTS_PER_COLLECTION, *older)
    try:
        yield
    finally:
        if switches_seldom:
            sys.setswitchinterval(seconds)
        if collects_often:
            gc.set_threshold(objects, *older)
