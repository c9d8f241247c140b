"""Sets a process up to share a few cores, and for many large, short-lived pictures."""

import atexit
import ctypes
import gc

QUIET_THREADS = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENCV_THREAD_POOL_ACTIVE_WAIT_MAIN": "0",
    "OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER": "0",
}
"""Or idle threads spin on cores that others need. The libraries read these as they load."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_memory() -> None:
    # Or glibc hands each freed picture back, and the next one is paged in anew.
    ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**27)
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
    # With an arena each, every thread would keep the peak of a whole board.
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # What is imported stays. Looking through it would take a third of a short command's time.
    gc.freeze()
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def release_memory() -> None:
    """Between boards: or the gaps that pictures leave in the heap add up over thousands."""
    ctypes.CDLL(None).malloc_trim(0)
