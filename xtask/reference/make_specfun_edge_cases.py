"""Write reference values beyond the regions of make_specfun_cases.py, in its format.

The cases have extreme or nearly whole arguments, and cover the functions that
script leaves out. Values out of range are kept, as 0 or inf. A draw that Arb
cannot settle is redrawn. The condition number is capped, so that a huge one
cannot excuse a wrong value.
"""

import argparse
import csv
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import make_specfun_cases as base
from flint import arb
from make_specfun_cases import Function, Sampler, marcum_point, rng, signed, spread, uniform

MAX_COND = 1e6


def whole(low: int, high: int) -> float:
    return float(rng.randint(low, high))


def near_half(high: int) -> float:
    """Close to a multiple of 1/2."""
    return whole(-high, high) / 2 + signed(1e-15, 1e-2)


def rounded(x: float) -> float:
    """The nearest whole number or multiple of 1/2, or a close neighbour of one."""
    x = rng.choice((float(round(x)), round(2 * x) / 2))
    step = rng.choice((0, 0, 0, 0, math.ulp(x or 1), -math.ulp(x or 1), signed(1e-14, 1e-4)))
    return x + step


def mostly_rounded(draw: Sampler) -> Sampler:
    """Rounds the parameters, and sometimes the variable. Random reals never meet such cases."""

    def sampler() -> tuple[float, ...]:
        *parameters, x = draw()
        return (*map(rounded, parameters), x if parameters and rng.random() < 0.7 else rounded(x))

    return sampler


def gaussian_q(x: arb) -> arb:
    return (x / arb(2).sqrt()).erfc() / 2


def marcum_p(m: arb, a: arb, b: arb) -> arb:
    """The sum over k of poisson(m + k, y) times the Poisson(x) distribution function at k."""
    x, y = a * a / 2, b * b / 2
    weight, rise = (-x).exp(), base.poisson(m, y)
    mass, total, k = weight, weight * rise, 0
    while k < y - m or (k + 1) * (m + k) < 4 * x * y or rise * mass > total * 1e-50:
        k += 1
        weight *= x / k
        mass += weight
        rise *= y / (m + k)
        total += rise * mass
    return total


def ln_marcum_density(m: arb, a: arb, b: arb) -> arb:
    x, y = a * a / 2, b * b / 2
    return b.log() + (m - 1) * y.log() - x - y + (x * y).hypgeom_0f1(m, regularized=True).log()


def bessel_i(nu: arb, x: arb) -> arb:
    return x.bessel_i(nu) if nu < base.LARGE_ORDER else base.ln_bessel_i(nu, x).exp()


def bessel_i_scaled(nu: arb, x: arb) -> arb:
    return x.bessel_i(nu, scaled=True)


def hyp1f1(a: arb, b: arb, x: arb) -> arb:
    """Arb has no value at a negative whole b, where the series may still end in time."""
    if not (b.is_integer() and a.is_integer() and b <= a <= 0):
        return base.hyp1f1(a, b, x)
    total = term = arb(1)
    for k in range(-int(float(a))):
        term *= (a + k) * x / ((b + k) * (k + 1))
        total += term
    return total


def around(centre: Callable[[float], float], low: float, high: float, width: float) -> Sampler:
    """A log-uniform first argument, and a second within `width` of a point that it sets."""
    return lambda: (first := spread(low, high), centre(first) + uniform(-width, width))


LINE: dict[str, Sampler] = {"wide": lambda: (uniform(-37, 37),), "tiny": base.GAMMA["tiny"]}
GAMMA: dict[str, Sampler] = {
    "any_size": lambda: (signed(1e-320, 1e14),),
    "range_limits": lambda: (rng.choice((-1, 1)) * uniform(165, 185),),
}
INCOMPLETE: dict[str, Sampler] = {
    "any_size": lambda: (spread(1e-300, 150), spread(1e-300, 1e4)),
    "switches": lambda: (a := spread(0.3, 100), a * spread(0.3, 3)),
}
BESSEL: dict[str, Sampler] = {
    "low_order": lambda: (uniform(-3, 3), spread(0.01, 60)),
    "tiny_x": lambda: (signed(1e-3, 60), spread(1e-320, 1e-3)),
    "tiny_order": lambda: (signed(1e-300, 1e-2), spread(1e-20, 100)),
    "near_half_order": lambda: (near_half(120), spread(1e-3, 200)),
    "either_sign": lambda: (uniform(-199, 199), spread(0.1, 2000)),
    "fitted_order": lambda: (whole(0, 1), rng.choice((spread(1e-320, 1e300), spread(1e-3, 1e8)))),
    "vast_x": lambda: (signed(0.1, 199), spread(1e3, 1e308)),
}
# I and K of a vast order are in range only close to the Laplace limit.
MODIFIED = BESSEL | {"vast_order": around(lambda nu: 0.6627434193491816 * nu, 2e3, 1e14, 300)}
ORDINARY: dict[str, Sampler] = BESSEL | {
    "turning_point": lambda: (nu := signed(100, 3000), abs(nu) + uniform(-20, 20) * abs(nu) ** 0.3),
    "vast_order": lambda: (nu := spread(1e3, 1e12), nu * nu * spread(1e-2, 1e3)),
}
MARCUM: dict[str, Sampler] = {
    "small": lambda: (spread(1e-12, 30), spread(1e-5, 30), spread(1e-5, 40)),
    "switch": lambda: (uniform(0, 25), a := spread(0.3, 30), uniform(15, 30) / a),
    "tiny_b": lambda: (spread(1e-8, 30), spread(1e-3, 40), spread(1e-300, 1e-3)),
    "central": lambda: marcum_point(spread(1e-3, 150), 0.0, uniform(-10, 30)),
    "both_tails": lambda: marcum_point(spread(1, 1e4), spread(1, 60), uniform(-35, 35)),
}
GAMMA_INVERSE: dict[str, Sampler] = {
    "any_size": lambda: (spread(1e-10, 1e5), spread(1e-320, 1)),
    "switches": lambda: (spread(0.01, 100), spread(1e-8, 1)),
}
BETA: dict[str, Sampler] = {
    "any_size": lambda: (spread(1e-300, 150), spread(1e-300, 150), spread(1e-320, 1)),
    "switches": lambda: base.beta_point(spread(0.3, 100), spread(0.3, 100), uniform(-3, 3)),
    "near_one": lambda: (spread(1e-3, 1e3), spread(1e-8, 30), 1 - spread(1e-15, 0.1)),
    "vast_b": lambda: (
        a := spread(1e-8, 150),
        b := spread(1e4, 1e100),
        spread(0.1, 5) * (a + 1) / b,
    ),
    "large": lambda: base.beta_point(a := spread(2e3, 1e7), a * spread(0.2, 5), uniform(-4, 4)),
}
BETA_INVERSE: dict[str, Sampler] = {
    "any_size": lambda: (spread(1e-3, 1e3), spread(1e-3, 1e3), spread(1e-100, 1)),
    "small_shapes": lambda: (spread(1e-3, 2), spread(1e-3, 2), uniform(0, 1)),
    "vast_b": lambda: (spread(0.1, 150), spread(1e4, 1e30), spread(1e-10, 1)),
}
KUMMER: dict[str, Sampler] = {
    "any_sign": lambda: (signed(1e-3, 3e3), signed(1e-3, 3e3), signed(1e-3, 3e3)),
    "tiny": lambda: (signed(1e-300, 10), signed(1e-300, 10), signed(1e-30, 2000)),
    "polynomial": lambda: (-float(round(spread(1, 2000))), signed(0.1, 2e3), signed(0.1, 5e3)),
    "whole": lambda: (whole(-60, 60), whole(1, 60), uniform(-200, 200)),
    "near_half": lambda: (near_half(100), near_half(100), signed(0.1, 500)),
    "vast_x": lambda: (signed(0.01, 50), signed(0.01, 1e3), -spread(1e3, 1e300)),
    "vast_b": lambda: (signed(0.01, 50), b := signed(1e3, 1e15), b * signed(1e-3, 0.25)),
    "vast_a": lambda: (a := signed(1e3, 1e15), signed(0.1, 200), signed(1e-2, 1e5) / a),
    "x_near_b": lambda: (signed(0.01, 30), b := spread(1e2, 2e4), b * signed(0.5, 2)),
}

# name: (argument names, function, regions)
TABLES: dict[str, tuple[str, Function, dict[str, Sampler]]] = {
    **{
        name: (*base.TABLES[name][:2], GAMMA)
        for name in ("gamma", "ln_gamma", "digamma", "trigamma")
    },
    **{name: (*base.TABLES[name][:2], GAMMA_INVERSE) for name in ("gamma_p_inv", "gamma_q_inv")},
    **{name: (*base.TABLES[name][:2], BETA) for name in ("beta_p", "beta_q")},
    **{name: (*base.TABLES[name][:2], BETA_INVERSE) for name in ("beta_p_inv", "beta_q_inv")},
    "pochhammer": (
        *base.TABLES["pochhammer"][:2],
        {
            "any_size": lambda: (signed(1e-320, 1e14), signed(1e-20, 400)),
            "either_sign": lambda: (uniform(-400, 400), uniform(-400, 400)),
            "small_sum": lambda: (x := signed(1, 300), signed(1e-10, 20) - x),
        },
    ),
    "gamma_p": ("a,x", lambda a, x: x.gamma_lower(a, regularized=1), INCOMPLETE),
    "gamma_q": ("a,x", base.gamma_q, INCOMPLETE),
    "erf": ("x", arb.erf, LINE),
    "erfc": ("x", arb.erfc, LINE),
    "gaussian_q": ("x", gaussian_q, LINE),
    "ln_gaussian_q": ("x", lambda x: gaussian_q(x).log(), LINE),
    "gaussian_q_inv": (
        "p",
        lambda p: (2 * p).erfcinv() * arb(2).sqrt(),
        {
            "centre": lambda: (uniform(0, 1),),
            "tail": lambda: (spread(1e-320, 0.3),),
        },
    ),
    "bessel_i": ("nu,x", bessel_i, MODIFIED),
    "bessel_i_scaled": ("nu,x", bessel_i_scaled, BESSEL),
    "ln_bessel_i": ("nu,x", lambda nu, x: x.bessel_i(nu).log(), BESSEL),
    "bessel_i_ratio": (
        "nu,x",
        lambda nu, x: bessel_i_scaled(nu + 1, x) / bessel_i_scaled(nu, x),
        BESSEL,
    ),
    "bessel_k": (*base.TABLES["bessel_k"][:2], MODIFIED),
    "bessel_k_scaled": ("nu,x", lambda nu, x: x.bessel_k(nu, scaled=True), BESSEL),
    "ln_bessel_k": ("nu,x", base.ln_bessel_k, BESSEL),
    "bessel_j": ("nu,x", base.bessel_j, ORDINARY),
    "bessel_y": ("nu,x", base.bessel_y, ORDINARY),
    "marcum_q": ("m,a,b", base.marcum_q, MARCUM),
    "marcum_p": ("m,a,b", marcum_p, MARCUM),
    "ln_marcum_density": (
        "m,a,b",
        ln_marcum_density,
        MARCUM
        | {
            "vast_a": lambda: (spread(0.1, 100), a := spread(100, 1e15), a + uniform(-30, 30)),
            "far_tails": lambda: (spread(0.1, 100), spread(1e-100, 1e150), spread(1e-200, 1e150)),
        },
    ),
    "hyp1f1": (
        "a,b,x",
        hyp1f1,
        KUMMER
        | {
            "whole_negative_b": lambda: (a := whole(-400, -1), a - whole(0, 99), uniform(-300, 50)),
            "far_negative_b": lambda: (signed(0.1, 500), b := -spread(300, 2e4), b * uniform(0, 1)),
            "far_negative_a": lambda: (-spread(2e3, 1e6), signed(0.1, 20), spread(0.1, 50)),
            "saddles": lambda: (a := -spread(1e3, 6e3), signed(0.1, 3e3), -a * spread(0.01, 8)),
            "tiny_b": lambda: (whole(-400, 400) / 2, signed(1e-300, 1e-3), signed(0.1, 400)),
            "near_chi_mean": lambda: (
                uniform(-0.7, -0.3),
                b := spread(3e3, 1e12),
                -b * spread(0.1, 9),
            ),
        },
    ),
    "ln_hyp1f1": (
        "a,b,x",
        lambda a, b, x: hyp1f1(a, b, x).log(),
        {region: KUMMER[region] for region in ("any_sign", "tiny", "x_near_b")}
        | {
            "vanishing_a": lambda: (signed(1e-40, 1e-10), spread(1, 1e3), -spread(50, 1e4)),
        },
    ),
}


# What `mostly_rounded` starts from, by the names of the arguments.
ROUND: dict[str, Sampler] = {
    "x": lambda: (signed(0.3, 170),),
    "x,a": lambda: (signed(0.3, 170), signed(0.3, 100)),
    "a,x": lambda: (a := spread(0.8, 150), 0.8 + a * spread(0.1, 5)),
    "nu,x": lambda: (signed(0.2, 60), spread(0.8, 600)),
    "m,a,b": lambda: (spread(0.8, 100), spread(0.8, 30), spread(0.8, 40)),
    "a,b,x": lambda: (signed(0.3, 3e3), signed(0.3, 300), signed(0.1, 300)),
}


def round_sampler(name: str, arg_names: str) -> Sampler:
    if name.startswith("beta") or arg_names in ("a,p", "a,q"):
        count = arg_names.count(",")
        return lambda: (*(rounded(spread(0.8, 150)) for _ in range(count)), rng.randint(1, 63) / 64)
    if name == "gaussian_q_inv":
        return lambda: (rounded(0.5) if rng.random() < 0.3 else rng.randint(1, 63) / 64,)
    return mostly_rounded(ROUND[arg_names])


def value_and_cond(f: Function, args: Sequence[float]) -> list[str]:
    """A whole parameter counts as exact, so it adds nothing to the condition number."""
    value = base.evaluate(f, args)
    if float(value) in (0, float("inf"), float("-inf")):
        return [repr(float(value)), "1"]
    inexact = [i for i, x in enumerate(args) if x != round(x) or abs(x) > 1e3 or i == len(args) - 1]
    cond = sum(abs(float(base.evaluate(f, args, i) / value - 1)) for i in inexact) * 2.0**64
    return [value.mid().str(20, radius=False), f"{min(cond, MAX_COND):.3g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, default=25, help="rows per region")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="these functions")
    options = parser.parse_args()
    options.out_dir.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        arg_names, f, regions = TABLES[name]
        regions = regions | {"round": round_sampler(name, arg_names)}
        rows = [["region", *arg_names.split(","), "value", "cond"]]
        for region, draw in regions.items():
            rng.seed(f"{options.seed} {name} {region}")
            wanted = len(rows) + options.rows
            while len(rows) < wanted:
                args = draw()
                try:
                    rows.append([region, *map(repr, args), *value_and_cond(f, args)])
                except ArithmeticError:
                    continue
        with open(options.out_dir / f"{name}.csv", "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
