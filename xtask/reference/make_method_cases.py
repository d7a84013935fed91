"""Answers for models large enough to reach each method of lmmse's `solve`, in 600-bit arithmetic.

Usage: make_method_cases.py OUT_FILE --seed S    (needs python-flint)

The models come from a generator that crates/lmmse/src/solve/tests.rs repeats, so each line holds
only their sizes, an observation, its estimate and the error variances.
"""

import argparse
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from flint import acb, acb_mat, ctx

ctx.prec = 600


@dataclass
class Case:
    name: str
    method: str
    p: int
    m: int
    tolerance: float = 1e-13
    prior_std: float = 1
    offset: float = 0
    exact: int = 0
    noise_sources: int = 0
    repeated: bool = False
    given: str = "model"


CASES = (
    Case("tall", "Information", 12, 1100),
    Case("wide", "Innovations", 60, 9),
    Case("wide and diffuse", "Reflections", 40, 39, 1e-12, prior_std=2**60),
    Case("wide and diffuse, a row repeated", "Reflections", 40, 25, prior_std=2**60, repeated=True),
    Case("nearly collinear", "Reflections", 30, 200, 2e-12, offset=128),
    Case("exact", "Triangular", 40, 20, exact=20),
    Case("singular noise", "Triangular", 30, 40, noise_sources=25),
    Case("exact, a row repeated", "Rotations", 40, 20, exact=20, repeated=True),
    Case("correlated noise", "Whitening", 20, 40, noise_sources=80),
    Case("ill-conditioned noise", "Whitening", 20, 40, 1e-12, noise_sources=40),
    Case("a few exact", "ExactFirst", 30, 90, exact=10),
    Case("a joint factor", "Triangular", 20, 30, noise_sources=40, given="factor"),
    Case("moments", "Cholesky", 20, 10, 1e-12, noise_sources=40, given="matrix"),
    Case(
        "a sensor twice",
        "Eigenvalues",
        20,
        10,
        1e-12,
        noise_sources=40,
        repeated=True,
        given="matrix",
    ),
)


class Draws:
    def __init__(self, seed: int, is_complex: bool) -> None:
        self.state, self.complex = seed, is_complex

    def part(self) -> float:
        self.state = (self.state * 6364136223846793005 + 1) % 2**64
        return (self.state >> 54) / 256 - 2

    def rows(self, rows: int, columns: int, offset: float = 0) -> list[list[acb]]:
        entries = [
            acb(self.part() + offset, self.part() if self.complex else 0)
            for _ in range(rows * columns)
        ]
        return [entries[i::rows] for i in range(rows)]


def adjoint(matrix: acb_mat) -> acb_mat:
    return matrix.conjugate().transpose()


def pairs(values: list[acb]) -> list[list[float]]:
    return [[float(z.real), float(z.imag)] for z in values]


def answer(case: Case, draw: Draws) -> dict[str, object]:
    p, m = case.p, case.m
    root = (acb_mat(draw.rows(p, p)) / 32 + 1) * case.prior_std
    h_rows, noise_rows = draw.rows(m, p, case.offset), draw.rows(m, case.noise_sources)
    x = [row[0] for row in draw.rows(m, 1)]
    if case.repeated:
        h_rows[-1], noise_rows[-1], x[-1] = h_rows[0], noise_rows[0], x[0]
    # A row that repeats its noise too says nothing.
    kept = m - (case.repeated and bool(case.exact or case.noise_sources))
    h, c = acb_mat(h_rows[:kept]), root * adjoint(root)
    if m > 4 * p:
        error = (c.inv() + adjoint(h) * h).inv()
        gain = error * adjoint(h)
    else:
        if case.noise_sources:
            noise = acb_mat(noise_rows[:kept]) * adjoint(acb_mat(noise_rows[:kept]))
        else:
            noise = acb_mat([[int(i == j >= case.exact) for j in range(kept)] for i in range(kept)])
        gain = c * adjoint(h) * (h * c * adjoint(h) + noise).inv()
        error = c - gain * h * c
    estimate = gain * acb_mat(kept, 1, x[:kept])
    variances = [acb(error[i, i].real) for i in range(p)]
    return {"x": pairs(x), "estimate": pairs(estimate.entries()), "variances": pairs(variances)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    options = parser.parse_args()
    lines = (
        {
            **asdict(case),
            "seed": options.seed,
            "complex": kind,
            **answer(case, Draws(options.seed, kind)),
        }
        for case in CASES
        for kind in (False, True)
    )
    options.out.write_text(
        "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    )


if __name__ == "__main__":
    main()
