"""Settings of the whole process, for commands that compute."""

import ctypes
import os
import platform

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def prepare_process() -> None:
    """One thread, since more change the order of sums. Call before numpy or torch load."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc would return a step's large tensors to the system, and fault them in at the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 256 * 2**20)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 31 * 2**20)
