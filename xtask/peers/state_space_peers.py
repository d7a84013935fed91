"""Times NumPy and statsmodels on state-space models. Usage: state_space_peers.py JOB IS_COMPLEX SIZE..."""

from typing import Any

import numpy as np
from lmmse_peers import covariance, normal, run
from scipy import linalg
from timing import report


def step(is_complex: int, p: int, m: int) -> None:
    """One prediction and one update, by the textbook recursion."""
    f, h, x = (
        0.9 * normal(is_complex, p, p) / np.sqrt(p),
        normal(is_complex, m, p),
        normal(is_complex, m),
    )
    mean, c, q, r = np.zeros(p), np.eye(p), covariance(is_complex, p), covariance(is_complex, m)

    def call() -> None:
        nonlocal mean, c
        mean, c = f @ mean, f @ c @ f.T + q
        seen = h @ c
        gain = np.linalg.solve(seen @ h.T + r, seen).T
        mean, c = mean + gain @ (x - h @ mean), c - gain @ seen

    report("NumPy textbook recursion", call)


def smoother(states: int, steps: int, diffuse: int) -> Any:
    """The model of compare/state_space.rs that has this many states."""
    from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

    if states == 4:
        f, h, r = np.eye(4) + np.eye(4, k=2), np.eye(2, 4), np.eye(2)
        root = linalg.cholesky(np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], 0.01 * np.eye(2)), lower=True)
    elif states == 3:
        f, h, r = np.column_stack([[0.5, 0.2, 0.1], np.eye(3, 2)]), np.eye(1, 3), np.zeros((1, 1))
        root = np.array([[1], [0.4], [0.2]])
    else:
        f = linalg.block_diag([[1, 1], [0, 1]], np.vstack([-np.ones(51), np.eye(50, 51)]))
        h, r = np.eye(1, 53) + np.eye(1, 53, 2), 0.1 * np.eye(1)
        root = np.eye(53, 3) * np.sqrt([0.02, 1e-4, 1e-3])
    xs = normal(0, steps, len(h))
    model = KalmanSmoother(len(h), states, root.shape[1])
    model.bind(np.where(xs > 1.2816, np.nan, xs))
    model["design"], model["obs_cov"], model["transition"] = h, r, f
    model["selection"], model["state_cov"] = root, np.eye(root.shape[1])
    if diffuse:
        model.initialize_diffuse()
    else:
        model.initialize_known(np.zeros(states), np.eye(states))
    return model


def likelihood(_is_complex: int, *sizes: int) -> None:
    for univariate in (False, True):
        model = smoother(*sizes)
        model.filter_univariate = univariate
        report("statsmodels" + ", one value at a time" * univariate, model.loglike)


def smooth(_is_complex: int, *sizes: int) -> None:
    for univariate in (False, True):
        model = smoother(*sizes)
        model.filter_univariate = univariate

        def call(model: Any = model) -> None:
            model._filter()
            model._smooth(smoother_output=3)

        report("statsmodels" + ", one value at a time" * univariate, call)


if __name__ == "__main__":
    run(step, likelihood, smooth)
