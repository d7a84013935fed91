"""Reference values for the norm of a Gaussian vector with unequal variances.

Usage: make_correlated_cases.py OUT.csv --seed S --rows N    (needs mpmath)

A row holds the number of real parts of an entry (1 or 2), a threshold, the mean and standard
deviation of the norm, P(norm <= threshold), and then each axis's variance and mean.
"""

import argparse
import csv
import math
import random
from pathlib import Path

import mpmath as mp

mp.mp.dps = 45


def truth(parts: int, axes: list[tuple[float, float]], threshold: float) -> list[mp.mpf]:
    shape = mp.mpf(parts) / 2
    terms = [(w / shape, mp.mpf(m) ** 2) for w, m in axes]
    square = mp.fsum(shape * theta + a for theta, a in terms)

    def laplace(s: mp.mpc) -> mp.mpc:
        return mp.exp(-mp.fsum(shape * mp.log(1 + s * t) + s * a / (1 + s * t) for t, a in terms))

    def integrand(v: mp.mpf) -> mp.mpf:
        return (laplace(mp.exp(v) / square) - mp.exp(-mp.exp(v))) * mp.exp(-v / 2)

    integral = mp.quad(integrand, mp.linspace(-30, 45, 31), method="gauss-legendre", maxdegree=3)
    mean = mp.sqrt(square) * (1 - integral / (2 * mp.sqrt(mp.pi)))

    # Bromwich's integral, along a ray that leans into the left half-plane.
    x, direction = mp.mpf(threshold) ** 2, mp.expjpi(mp.mpf(5) / 8)

    def along_ray(r: mp.mpf) -> mp.mpf:
        s = (1 + r * direction) / x
        return (mp.exp(s * x) * laplace(s) * direction / (s * x)).imag / mp.pi

    below, low, high = mp.mpf(0), mp.mpf(0), mp.mpf(1)
    while low < 50 or abs(along_ray(low)) + abs(along_ray(high)) > 1e-30:
        piece, error = mp.quad(along_ray, [low, high], method="gauss-legendre", error=True)
        if error > 1e-20 or abs(piece) > 1e10:
            raise ArithmeticError("the integrand grows along this ray")
        below, low, high = below + piece, high, 1.5 * high
    return [mean, mp.sqrt(square - mean**2), below]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--rows", type=int, default=40)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with open(options.out, "w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["parts", "threshold", "mean", "std_dev", "below", "variance", "mean..."])
        written = 0
        while written < options.rows:
            parts, dim = rng.choice((1, 1, 2)), rng.choice((1, 2, 3, 5, 12, 30))
            decades, reach = rng.choice((1, 4, 12, 12)), rng.choice((0, 0.1, 1, 4))
            variances = [1.0] + [10 ** -rng.uniform(0, decades) for _ in range(dim - 1)]
            axes = [(w, reach * rng.gauss(0, 1) / math.sqrt(dim)) for w in variances]
            square = sum(w + m * m for w, m in axes)
            spread = math.sqrt(sum(w * w / 2 + w * m * m for w, m in axes) / square)
            threshold = abs(math.sqrt(square) + spread * rng.uniform(-2.5, 5))
            try:
                values = [mp.nstr(value, 20) for value in truth(parts, axes, threshold)]
            except ArithmeticError:
                continue
            written += 1
            table.writerow([parts, threshold, *values, *(x for axis in axes for x in axis)])


if __name__ == "__main__":
    main()
