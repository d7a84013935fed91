"""Writes both log tails of the Marcum function, from mpmath, to standard output.

Usage: make_marcum_cases.py [SEED] > crates/specfun/tests/cases/marcum_tails.csv
"""

import math
import random
import sys

from mpmath import mp, mpf


def ln_tails(m: float, a: float, b: float) -> tuple[mpf, mpf]:
    """Each tail as its own Poisson mixture of gamma tails, in sums of positive terms."""
    x, y = mpf(a) ** 2 / 2, mpf(b) ** 2 / 2
    count = int(max(x, a * b / 2) * 1.5 + 400)
    weights, rises = [mp.exp(-x)], [mp.exp(m * mp.log(y) - y - mp.loggamma(mpf(m) + 1))]
    for k in range(1, count):
        weights.append(weights[-1] * x / k)
        rises.append(rises[-1] * y / (mpf(m) + k))
    upper, q = mpf(0), mp.gammainc(m, y, mp.inf, regularized=True)
    lower, p = mpf(0), mp.gammainc(mpf(m) + count, 0, y, regularized=True)
    for k in range(count):
        upper, q = upper + weights[k] * q, q + rises[k]
        p += rises[-1 - k]
        lower += weights[-1 - k] * p
    return (mp.log(lower), mp.log1p(-lower)) if lower < upper else (mp.log1p(-upper), mp.log(upper))


def main() -> None:
    mp.dps = 50
    rng = random.Random(int(sys.argv[1]) if sys.argv[1:] else 1)

    def spread(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    print("m,a,b,ln_p,ln_q")
    for case in range(300):
        m = rng.choice([spread(0.01, 500), rng.randint(1, 60) / 2])
        a = rng.choice([0.0, spread(0.01, 70), spread(0.5, 20), spread(0.5, 20)])
        rms = math.sqrt(2 * m + a * a)
        near = abs(rms + rng.uniform(-6, 6))
        b = [near, near, rms + spread(5, 200), rms * spread(1e-3, 1), spread(1e-200, 1e-3)][
            case % 5
        ]
        print(m, a, b, *(repr(float(tail)) for tail in ln_tails(m, a, b)), sep=",")


if __name__ == "__main__":
    main()
