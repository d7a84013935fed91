"""NumPy and SciPy forms of the jobs of norm-est and sim, at noise std 1.

Usage: norm_peers.py JOB DIM ROWS LAYOUT    (LAYOUT: C, F, f32 or strong)
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from timing import report

Array = NDArray[np.float64]

SQUARES: dict[str, Callable[[Array], Array]] = {
    "einsum": lambda ys: np.einsum("ij,ij->i", ys, ys),
    "vecdot": lambda ys: np.vecdot(ys, ys),
    "square @ ones": lambda ys: np.square(ys) @ np.ones(ys.shape[1], ys.dtype),
}


def optimal(squares: Array, dim: int) -> Array:
    return special.poch(dim / 2, 0.5) * special.hyp1f1(-0.5, dim / 2, squares * -0.25)


def plug_in(squares: Array, dim: int) -> Array:
    squares *= 0.25
    squares += dim / 2
    return np.sqrt(squares, out=squares)


def time_batch(ys: Array, name: str, finish: Callable[[Array, int], Array]) -> None:
    def run(squares: Callable[[Array], Array]) -> Array:
        return finish(squares(ys), ys.shape[1])

    forms = {"square": lambda ys: np.square(ys[:, 0])} if ys.shape[1] == 1 else SQUARES
    for form, squares in forms.items():
        report(f"{form}, {name}", partial(run, squares))


def time_into(ys: Array) -> None:
    out, dim = np.empty(len(ys)), ys.shape[1]
    report("einsum, sqrt, out=", lambda: plug_in(np.einsum("ij,ij->i", ys, ys, out=out), dim))
    report("vecdot, sqrt, out=", lambda: plug_in(np.vecdot(ys, ys, out=out), dim))
    if dim == 1:
        report("square, sqrt, out=", lambda: plug_in(np.square(ys[:, 0], out=out), dim))


def subtract(squares: Array, dim: int) -> Array:
    squares -= dim
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def prior_free(ys: Array) -> tuple[Array, Array]:
    squares, dim = np.vecdot(ys, ys), ys.shape[1]
    ends = np.sqrt(special.chndtrinc(squares, dim, np.array([[0.975], [0.025]])))
    return subtract(squares, dim), ends


def time_correlated(ys: Array, shared: bool) -> None:
    dim, draws = ys.shape[1], 4000
    prior = 0.9 ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))
    gain = np.linalg.solve(prior + np.eye(dim), prior)
    errors = np.random.default_rng(2).multivariate_normal(np.zeros(dim), gain, draws)
    # |m + e|^2 = (m, |m|^2, 1) . (2e, 1, |e|^2)
    right = np.vstack([2 * errors.T, np.ones(draws), np.vecdot(errors, errors)])

    def run(right: Array, chunk: int) -> Array:
        means = ys @ gain
        left = np.column_stack([means, np.vecdot(means, means), np.ones(len(ys))])
        left, weights = left.astype(right.dtype), np.full(draws, 1 / draws, right.dtype)
        blocks = (left[at : at + chunk] @ right for at in range(0, len(ys), chunk))
        return np.concatenate([np.sqrt(block, out=block) @ weights for block in blocks])

    def run_fresh() -> Array:
        variances, axes = np.linalg.eigh(gain)
        rng, stds = np.random.Generator(np.random.SFC64(2)), np.sqrt(variances)
        samples = (m + stds * rng.standard_normal((draws, dim)) for m in ys[:20] @ gain @ axes)
        return np.array([np.sqrt(np.vecdot(x, x)).mean() for x in samples])

    if not shared:
        report("NumPy (SFC64)", run_fresh, per=20)
        return
    for dtype in ("float64", "float32"):
        for chunk in (50, 500):
            report(f"NumPy, {dtype}", partial(run, right.astype(dtype), chunk), per=len(ys))


def experiment(dim: int, trials: int) -> Array:
    rng, sums = np.random.Generator(np.random.SFC64(1)), np.zeros((2, 4))
    chunk = 50_000 // dim
    for start in range(0, trials, chunk):
        x, y = rng.standard_normal((2, min(chunk, trials - start), dim))
        y += x
        truth, squares = np.sqrt(SQUARES["einsum"](x)), SQUARES["einsum"](y)
        norms = np.sqrt(squares)
        estimates = np.stack([norms, norms / 2, optimal(squares, dim), plug_in(squares, dim)])
        losses = np.square(estimates - truth)
        sums += [losses.sum(axis=1), np.vecdot(losses, losses)]
    return sums


def main() -> None:
    job, dim, rows, layout = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    if job == "experiment":
        report("NumPy (SFC64), hyp1f1", lambda: experiment(dim, rows), per=rows)
        return
    timed = min(rows, 2000) if job == "prior_free" else rows
    ys = np.sqrt(2) * np.random.default_rng(1).standard_normal((timed, dim))
    if layout == "strong":
        ys[:, 0] *= 4
    ys = ys.astype("float32" if layout == "f32" else "float64", order="F" if layout == "F" else "C")
    if job == "optimal":
        time_batch(ys, "hyp1f1", optimal)
    elif job == "plug_in":
        time_batch(ys, "sqrt", plug_in)
    elif job == "plug_in_into":
        time_into(ys)
    elif job == "subtract":
        time_batch(ys, "sqrt", subtract)
    elif job == "prior_free":
        report("vecdot, chndtrinc", lambda: prior_free(ys), per=timed / rows)
    elif job in ("noncentrality", "order"):
        shifts = np.vecdot(ys, ys) / 2
        seen = (np.sqrt(shifts) + np.sqrt(2 * dim) + 3) ** 2
        if job == "order":
            report("special.chndtridf", lambda: special.chndtridf(seen, 0.025, shifts), per=rows)
        else:
            report("special.chndtrinc", lambda: special.chndtrinc(seen, dim, 0.025), per=rows)
    elif job in ("shared_draws", "fresh_draws"):
        time_correlated(ys, job == "shared_draws")
    elif job == "single":
        y = ys[0]
        report("dot, hyp1f1", lambda: optimal(y.dot(y), dim))
    elif job == "quantile":
        shifts, levels = np.vecdot(ys, ys) / 2, np.array([[0.025], [0.975]])
        report("stats.ncx2.ppf", lambda: stats.ncx2.ppf(levels, dim, shifts), per=2 * rows)
        report("special.chndtrix", lambda: special.chndtrix(levels, dim, shifts), per=2 * rows)
    else:
        shifts = np.vecdot(ys, ys) / 2
        report("stats.ncx2.sf", lambda: stats.ncx2.sf(2 * dim, dim, shifts), per=rows)


if __name__ == "__main__":
    main()
