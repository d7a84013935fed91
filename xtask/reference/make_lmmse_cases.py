"""Random linear models x = H theta + w with their posteriors in 250-digit arithmetic.

Usage: make_lmmse_cases.py OUT_FILE --seed S --cases N    (needs mpmath)

Writes one JSON object per line. Matrices are lists of rows of [re, im] pairs, and every input is an
exact double. Each model is well-conditioned apart from its scales: noise variances from 1e-20 to
1e20, diffuse and singular priors, exact and duplicated sensors, and units from 1e-6 to 1e6.
"""

import argparse
import itertools
import json
import random
from pathlib import Path

import mpmath as mp

mp.mp.dps = 250

PRIORS = ("dense", "diagonal", "singular", "diffuse", "partly_diffuse")
NOISES = ("isotropic", "diagonal", "dense", "uneven_diagonal", "uneven_dense", "exact", "singular")


class Draws:
    """Scales are powers of two and entries short binary fractions, so singular stays singular."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.complex = False

    def scale(self, decades: float) -> mp.mpf:
        return mp.mpf(2) ** round(self.random.uniform(-decades, decades) * 3.32)

    def matrix(self, rows: int, columns: int) -> mp.matrix:
        def part() -> float:
            return round(self.random.gauss(0, 1) * 2**16) / 2**16

        def entry() -> mp.mpc:
            return mp.mpc(part(), part() if self.complex else 0)

        return mp.matrix([[entry() for _ in range(columns)] for _ in range(rows)])

    def tame(self, rows: int, columns: int) -> mp.matrix:
        """A random matrix with a condition number under 10, or under 3n if it is large."""
        size = min(rows, columns)
        while True:
            matrix = self.matrix(rows, columns)
            with mp.workdps(15):
                values = mp.svd(matrix, compute_uv=False)
            if max(values) < (10 if size <= 6 else 3 * size) * min(values):
                return matrix


def doubles(matrix: mp.matrix) -> list[list[list[float]]]:
    return [[[float(mp.re(z)), float(mp.im(z))] for z in row] for row in matrix.tolist()]


def rounded(matrix: mp.matrix) -> mp.matrix:
    return mp.matrix([[mp.mpc(*pair) for pair in row] for row in doubles(matrix)])


def prior_factor(draw: Draws, kind: str, p: int) -> mp.matrix:
    if kind == "diagonal":
        return mp.diag([draw.scale(1) for _ in range(p)])
    if kind == "singular":
        return draw.tame(p, draw.random.randint(1, max(1, p - 1)))
    if kind == "partly_diffuse":
        return mp.diag([draw.random.choice((1, 2**33)) for _ in range(p)]) * draw.tame(p, p)
    return draw.tame(p, p) * (draw.random.choice((2**33, 2**100)) if kind == "diffuse" else 1)


def noise_factor(draw: Draws, kind: str, m: int, rank: int) -> mp.matrix:
    level, exact = draw.scale(10), draw.random.randint(1, min(m, rank))
    if kind == "singular" and exact < m:
        return draw.tame(m, m - exact) * level
    if kind in ("exact", "singular"):
        zeros = draw.random.sample(range(m), exact)
        return mp.diag([0 if i in zeros else level for i in range(m)])
    if kind.startswith("uneven"):
        stds = mp.diag([draw.scale(10) for _ in range(m)])
    else:
        stds = mp.diag([draw.scale(1) if kind == "diagonal" else 1 for _ in range(m)]) * level
    return stds * draw.tame(m, m) if kind.endswith("dense") else stds


def case(draw: Draws, prior: str, noise: str, most: int) -> dict[str, object]:
    draw.complex = draw.random.random() < 0.4
    p, m = draw.random.randint(1, most), draw.random.randint(1, most + 2)
    root, h = prior_factor(draw, prior, p), draw.tame(m, p)
    if noise == "isotropic" and m > 1 and draw.random.random() < 0.5:
        h[m - 1, :] = h[0, :]
    noise_root = noise_factor(draw, noise, m, root.cols)
    theta_units = mp.diag([draw.scale(6) for _ in range(p)])
    x_units = mp.diag([1 if noise == "isotropic" else draw.scale(6) for _ in range(m)])
    root, noise_root, h = theta_units * root, x_units * noise_root, x_units * h * theta_units**-1
    mean = theta_units * draw.matrix(p, 1)
    theta = mean + root * draw.matrix(root.cols, 1)
    x = rounded(h * theta + noise_root * draw.matrix(noise_root.cols, 1))
    c, r = root * root.H, noise_root * noise_root.H
    gain = c * h.H * (h * c * h.H + r) ** -1
    error = c - gain * h * c
    innovation = x - h * mean
    # The estimate is a sum; rounding x alone moves it by eps times the size of the terms.
    terms = mean.apply(abs) + gain.apply(abs) * (x.apply(abs) + (h * mean).apply(abs))
    return {
        "kind": f"{prior} prior, {noise} noise",
        "complex": draw.complex,
        "mean": doubles(mean),
        "prior": doubles(c),
        "h": doubles(h),
        "noise": doubles(r),
        "x": doubles(x),
        "estimate": doubles(mean + gain * innovation),
        "estimate_terms": [float(term) for term in terms],
        "variances": [float(mp.chop(mp.re(error[i, i]), 1e-100)) for i in range(p)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--cases", type=int, default=105)
    parser.add_argument("--most", type=int, default=4, help="the most parameters in a model")
    options = parser.parse_args()
    draw = Draws(options.seed)
    kinds = itertools.islice(itertools.cycle(itertools.product(PRIORS, NOISES)), options.cases)
    cases = (case(draw, prior, noise, options.most) for prior, noise in kinds)
    options.out.write_text("".join(json.dumps(c, separators=(",", ":")) + "\n" for c in cases))


if __name__ == "__main__":
    main()
