"""Times NumPy and SciPy on linear estimation. Usage: lmmse_peers.py JOB IS_COMPLEX SIZE..."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, stats
from timing import report

Array = np.ndarray[Any, Any]
rng = np.random.default_rng(1)


def normal(is_complex: int, *shape: int) -> Array:
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if is_complex else real


def covariance(is_complex: int, dim: int) -> Array:
    root = normal(is_complex, dim, dim)
    return root @ root.conj().T / dim + np.eye(dim)


def build(is_complex: int, p: int, m: int) -> None:
    """The gain and the error covariance, with no checks."""
    joint = covariance(is_complex, p + m)
    c_theta, cross, c_x = map(np.asfortranarray, (joint[:p, :p], joint[p:, :p], joint[p:, p:]))
    adjoint = cross.conj().T
    posv = linalg.get_lapack_funcs("posv", (c_x,))

    def with_scipy() -> Array:
        factor = linalg.cho_factor(c_x, lower=True, check_finite=False)
        return c_theta - adjoint @ linalg.cho_solve(factor, cross, check_finite=False)

    report("SciPy `cho_factor`, `cho_solve`", with_scipy)
    report("SciPy's bare LAPACK `posv`", lambda: c_theta - adjoint @ posv(c_x, cross, lower=1)[1])


def model(is_complex: int, p: int, m: int) -> None:
    """The information form, for a white prior and white noise."""
    h, identity = normal(is_complex, m, p), np.eye(p)

    def with_inverse() -> Array:
        adjoint = h.conj().T if is_complex else h.T
        return np.linalg.inv(adjoint @ h + identity) @ adjoint

    report("NumPy normal equations", with_inverse)


def apply(is_complex: int, p: int, m: int, count: int) -> None:
    gain, xs = normal(is_complex, p, m), normal(is_complex, count, m)
    transposed = gain.T.copy()
    report("NumPy `xs @ gain.T`", lambda: xs @ transposed)
    report("NumPy `gain @ xs.T`", lambda: gain @ xs.T)


def accumulate(is_complex: int, dim: int, count: int) -> None:
    samples = normal(is_complex, count, dim)
    report("`numpy.cov`", lambda: np.cov(samples, rowvar=False))


def truncated(_is_complex: int, count: int) -> None:
    lows = -2 + 0.05 * np.arange(count)
    report("`scipy.stats.truncnorm`", lambda: stats.truncnorm.stats(lows, lows + 2))


def run(*jobs: Callable[..., None]) -> None:
    {job.__name__: job for job in jobs}[sys.argv[1]](*map(int, sys.argv[2:]))


if __name__ == "__main__":
    run(build, model, apply, accumulate, truncated)
