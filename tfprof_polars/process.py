"""Settings for a process that is ours alone: the command or one of its workers, never a program that imports us."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def tune_process() -> None:
    gc.set_threshold(200_000)  # Start-up is most of a small job; spare it collections of the libraries' objects.
    sys.setswitchinterval(0.0005)  # A thread that comes back from native code should not wait 5 ms for the GIL.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Faulting fresh pages in costs more than most passes over them, so both allocators keep what is freed for a while.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000")  # Polars' own.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
