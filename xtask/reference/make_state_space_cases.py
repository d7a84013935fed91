"""Random state-space models with their filtered and smoothed laws in 4,000-bit arithmetic.

Usage: make_state_space_cases.py OUT_FILE --seed S --cases N [--seasons]

Needs numpy and python-flint.

Writes one JSON object per line. A matrix is its shape and its parts in column-major order, and null
is a missing value or an infinite variance. The joint Gaussian is conditioned on one value at a time.
The models have gaps, exact sensors, diffuse and singular parts, controls, matrices that vary, and
units from 1e-6 to 1e6.
"""

import argparse
import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, ctx

ctx.prec = 4000
Array = np.ndarray[Any, Any]
INFINITE, ZERO = arb(2) ** 800, arb(2) ** -1500

PRIORS = ("dense", "singular", "huge", "partly_huge", "diffuse", "partly_diffuse")
PROCESSES = ("dense", "singular", "diagonal", "faint", "none")
SENSORS = ("dense", "diagonal", "precise", "exact", "partly_exact", "singular", "dense")


@dataclass
class Draws:
    """Entries are short binary fractions and scales powers of two, so singular stays singular."""

    rng: np.random.Generator
    complex: bool

    def matrix(self, rows: int, columns: int) -> Array:
        parts = np.round(self.rng.normal(size=(2, rows, columns)) * 256) / 256
        return np.asarray(parts[0] + 1j * self.complex * parts[1])

    def tame(self, rows: int, columns: int) -> Array:
        while True:
            matrix = self.matrix(rows, columns)
            if not matrix.size or np.linalg.cond(matrix) < 2 * max(rows, columns):
                return matrix

    def transition(self, n: int, sparse: bool) -> Array:
        if sparse:
            return np.vstack([-np.ones((1, n)), np.eye(n - 1, n)]) + 0j
        matrix = self.tame(n, n)
        radius = self.rng.uniform(0.8, 1.02) / max(abs(np.linalg.eigvals(matrix)))
        return np.asarray(np.round(matrix * radius * 4096) / 4096)

    def root(self, kind: str, n: int) -> Array:
        some = self.rng.random((n, 1)) < 0.5
        if kind in ("none", "exact", "diffuse"):
            return np.zeros((n, n))
        if kind == "precise" and self.rng.random() < 0.5:
            return np.eye(n) * 2.0 ** self.rng.integers(-18, -4, n)
        if kind in ("diagonal", "partly_exact", "partly_diffuse"):
            return (
                np.eye(n) * 2.0 ** self.rng.integers(-3, 3, n) * (1 if kind == "diagonal" else some)
            )
        if kind == "partly_huge" and self.rng.random() < 0.5:
            return np.diagflat(2.0 ** (50 * some))
        # A correlated entry under 1e-15 of its neighbours would be within their rounding.
        scale = {
            "huge": 2.0**50,
            "faint": 2.0**-9,
            "precise": 2.0**-12,
            "partly_huge": 2.0 ** (33 * some),
        }
        columns = int(self.rng.integers(1, max(n, 2))) if kind == "singular" else n
        return np.asarray(self.tame(n, columns) * scale.get(kind, 1))


def wide(matrix: Array) -> acb_mat:
    return acb_mat(len(matrix), matrix.shape[1], [acb(complex(z)) for z in matrix.ravel()])


def adjoint(matrix: acb_mat) -> acb_mat:
    return matrix.conjugate().transpose()


def square(root: Array) -> acb_mat:
    return wide(root) * adjoint(wide(root))


def independent(h: Array, x: Array, root: Array) -> list[tuple[acb_mat, acb, acb]]:
    """The present measurements, each without the noise that it shares with the earlier ones."""
    rows: list[tuple[acb_mat, acb, acb_mat, acb]] = []
    for i in np.flatnonzero(~np.isnan(x)):
        weights, value, noise = wide(h[[i]]), acb(complex(x[i])), wide(root[[i]])
        for other, other_value, other_noise, variance in rows:
            if variance.real > ZERO:
                share = ((noise * adjoint(other_noise))[0, 0] / variance).mid()
                weights, value = weights - other * share, value - other_value * share
                noise = noise - other_noise * share
        rows.append((weights, value, noise, (noise * adjoint(noise))[0, 0]))
    return [(weights, value, variance) for weights, value, _, variance in rows]


def summary(mean: acb_mat, covariance: acb_mat) -> list[list[float | None]]:
    def variance(j: int) -> float | None:
        value = covariance[j, j].real
        return None if value > INFINITE.sqrt() else max(float(value), 0)

    return [[float(z.real), float(z.imag), variance(j)] for j, z in enumerate(mean.entries())]


def solve(model: dict[str, Any], parts: int) -> dict[str, Any]:
    n, steps = len(model["mean"]), model["xs"].shape[1]
    mean, covariance = wide(model["mean"]), square(model["prior"])
    for j in model["diffuse"]:
        covariance[j, j] += INFINITE
    likelihood, history = arb(0), []
    for t in range(steps):
        f, q = (
            model[name][min(t - 1, len(model[name]) - 1)]
            for name in ("transitions", "process_roots")
        )
        h, r = (model[name][min(t, len(model[name]) - 1)] for name in ("hs", "noise_roots"))
        if t:
            mean = wide(f) * mean + wide(model["inputs"][:, [t - 1]])
            covariance = (wide(f) * covariance * adjoint(wide(f)) + square(q)).mid()
        taken = []
        for row, value, noise in independent(h, model["xs"][:, t], r):
            cross = covariance * adjoint(row)
            variance, error = ((row * cross)[0, 0] + noise).real.mid(), value - (row * mean)[0, 0]
            if variance > ZERO:
                gain = (cross / variance).mid()
                mean, covariance = (
                    (mean + gain * error).mid(),
                    (covariance - gain * adjoint(cross)).mid(),
                )
                scale = variance / INFINITE if variance > INFINITE.sqrt() else variance
                likelihood -= (
                    parts * (abs(error) ** 2 / variance + (2 * arb.pi() / parts * scale).log()) / 2
                )
                taken.append((row, gain, error, variance))
        history.append((mean, covariance, taken, wide(f)))
    gradient, curvature, smoothed = acb_mat(n, 1), acb_mat(n, n), []
    for mean, covariance, taken, f in reversed(history):
        smoothed.append(
            summary(mean + covariance * gradient, covariance - covariance * curvature * covariance)
        )
        for row, gain, error, variance in reversed(taken):
            kept = wide(np.eye(n)) - gain * row
            gradient = adjoint(kept) * gradient + adjoint(row) * (error / variance)
            curvature = adjoint(kept) * curvature * kept + adjoint(row) * row / variance
        gradient, curvature = (adjoint(f) * gradient).mid(), (adjoint(f) * curvature * f).mid()
    checked = sorted({0, 1, steps // 4, steps // 2, steps - 2, steps - 1})
    return {
        "ln_likelihood": float(likelihood),
        "checked": [[t, summary(*history[t][:2]), smoothed[steps - 1 - t]] for t in checked],
    }


def stored(value: Any, is_complex: bool) -> Any:
    if isinstance(value, list):
        return [stored(item, is_complex) for item in value]
    if not isinstance(value, np.ndarray):
        return value
    parts = [part for z in value.T.ravel() for part in (z.real, z.imag)[: 1 + is_complex]]
    return [*value.shape, [None if np.isnan(part) else float(part) for part in parts]]


def case(
    rng: np.random.Generator, seasons: bool, prior: str, process: str, sensors: str
) -> dict[str, Any]:
    draw = Draws(rng, bool(rng.random() < 0.3))
    # Without fresh noise, a long series of exact values would be all rounding.
    long = rng.random() < 0.3 and process not in ("none", "faint") and not seasons
    sparse, varies = rng.random() < (0.7 if seasons else 0.1), not long and rng.random() < 0.3
    n, steps = (
        int((rng.integers(3, 14) if seasons else 13) if sparse else rng.integers(1, 9)),
        int(rng.integers(130, 200) if long else rng.integers(3, 20)),
    )
    m, count = int(rng.integers(1, 4)), steps if varies else 1
    process_roots = [draw.root(process, n) for _ in range(count)]
    if sensors in ("exact", "partly_exact", "singular"):
        m = min(m, n, process_roots[0].shape[1])
    # Sensors that each read one coordinate.
    read = np.eye(n)[rng.permutation(n)[:m]] if m <= n and rng.random() < 0.3 else 1
    units, x_units = (2.0 ** rng.integers(-20, 20, (size, 1)) for size in (n, m))
    model: dict[str, Any] = {
        "units": units,
        "mean": units * draw.matrix(n, 1),
        "prior": units * draw.root(prior, n),
        "diffuse": [
            j for j in range(n) if prior == "diffuse" or (prior == "partly_diffuse" and j % 2 == 0)
        ],
        "transitions": [units * draw.transition(n, sparse) / units.T for _ in range(count)],
        "process_roots": [units * root for root in process_roots],
        "hs": [x_units * read * draw.tame(m, n) / units.T for _ in range(count)],
        "noise_roots": [x_units * draw.root(sensors, m) for _ in range(count)],
        "inputs": units * draw.matrix(n, steps) * (not long and rng.random() < 0.3),
    }
    root = model["prior"] if prior in ("dense", "singular") else np.diagflat(units)
    if prior == "partly_diffuse":
        root = model["prior"] + root * (np.arange(n) % 2 == 0)
    state, xs = model["mean"] + root @ draw.matrix(root.shape[1], 1), []
    for t in range(steps):
        f, q, h, r = (
            model[name][t % count] for name in ("transitions", "process_roots", "hs", "noise_roots")
        )
        xs.append(h @ state + r @ draw.matrix(r.shape[1], 1))
        state = f @ state + model["inputs"][:, [t]] + q @ draw.matrix(q.shape[1], 1)
    model["xs"] = np.where(rng.random((m, steps)) < 0.15, np.nan, np.hstack(xs))
    if rng.random() < 0.3:
        model["xs"][:, steps // 3 : steps // 2] = np.nan
    answers = solve(model, 1 + draw.complex)
    if not model["inputs"].any():
        model["inputs"] = model["inputs"][:, :1]
    kind = f"{prior} prior, {process} process, {sensors} sensors, {n} x {steps}"
    matrices = {name: stored(value, draw.complex) for name, value in model.items()}
    return {"kind": kind, "complex": draw.complex, **matrices, **answers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--cases", type=int, default=70)
    parser.add_argument(
        "--seasons", action="store_true", help="mostly short seasonal series from a diffuse start"
    )
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    priors = [prior for prior in PRIORS if "diffuse" in prior or not options.seasons]
    kinds = zip(*map(itertools.cycle, (priors, PROCESSES, SENSORS)), strict=False)
    cases = (case(rng, options.seasons, *kind) for kind in itertools.islice(kinds, options.cases))
    options.out.write_text("".join(json.dumps(c, separators=(",", ":")) + "\n" for c in cases))


if __name__ == "__main__":
    main()
