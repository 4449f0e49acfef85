"""Sets the interpreter up for a run, and starts further ones."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE, Popen
from typing import Any

# After each short query a thread must win back the interpreter's lock, by default only after 5 ms.
_SWITCH_SECONDS = 2**-10
# At the usual 700, collecting takes a fifth of a small night, most of it while libraries load.
_OBJECTS_PER_COLLECTION = 100_000
_MANY_POSTS = 1_000_000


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


def return_memory(posts: int) -> None:
    """After work on many posts. glibc keeps what threads have freed, which comes to nearly a gigabyte."""
    if posts > _MANY_POSTS and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def start_module(name: str, *arguments: str, environment: dict[str, str], **options: Any) -> Popen:
    """It finds the modules that this process does, and none in the current folder besides.

    Its input closes when this process ends, however that happens.
    """
    variables = os.environ | environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return Popen([sys.executable, "-P", "-m", name, *arguments], stdin=PIPE, env=variables, **options)
