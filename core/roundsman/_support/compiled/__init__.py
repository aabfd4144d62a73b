"""The decorators for compiled kernels. This is the only package that uses numba's internals.

Kernels release the GIL, allocate nothing, call no other kernel and run on ordinary threads.
numba's ``parallel=True`` is never used: under its ``workqueue`` layer it aborts the process when
two browser tabs compute at once.
"""

from roundsman._support.compiled.borrowing import borrow
from roundsman._support.compiled.decorators import kernel, kernel_inline, kernel_part

__all__ = ["REORDERED", "SIMD", "borrow", "kernel", "kernel_inline", "kernel_part"]

# For ``fastmath``. Sums may be taken in any order, and no value is NaN.
REORDERED = {"reassoc", "nsz", "nnan"}
# Fused multiply-adds too, which round differently on a processor without them.
SIMD = REORDERED | {"contract"}
