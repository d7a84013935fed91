"""Times NumPy and SciPy on filters and equalisers. Usage: wiener_peers.py JOB IS_COMPLEX SIZE..."""

import numpy as np
from lmmse_peers import normal, run
from scipy import linalg, signal
from timing import report


def design(is_complex: int, taps: int) -> None:
    cross = normal(is_complex, taps)
    auto = (1 / np.arange(1, taps + 1)).astype(cross.dtype)
    name = "`scipy.linalg.solve_toeplitz`"
    report(name, lambda: linalg.solve_toeplitz(auto, cross, check_finite=False))


def apply(is_complex: int, taps: int, count: int) -> None:
    weights, x = normal(is_complex, taps), normal(is_complex, count)
    report("`scipy.signal.oaconvolve`", lambda: signal.oaconvolve(x, weights))
    if taps <= 512:
        report("`scipy.signal.lfilter`", lambda: signal.lfilter(weights, 1.0, x))


def denoise(is_complex: int, count: int) -> None:
    x = normal(is_complex, count)
    report("`scipy.signal.wiener`", lambda: signal.wiener(x))


def equalise(is_complex: int, size: int, problems: int, bits: int) -> None:
    h, y = normal(is_complex, problems, size, size), normal(is_complex, problems, size, 1)
    adjoint, dtype = h.conj().transpose(0, 2, 1), f"complex{2 * bits}"
    gram, matched = (adjoint @ h + 0.01 * np.eye(size)).astype(dtype), (adjoint @ y).astype(dtype)
    report("Batched `numpy.linalg.solve`", lambda: np.linalg.solve(gram, matched))


if __name__ == "__main__":
    run(design, apply, denoise, equalise)
