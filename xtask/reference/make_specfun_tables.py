"""Write the coefficient tables in crates/specfun/src/tables/.

Each fit interpolates at Chebyshev nodes in 80-digit arithmetic and is stored in
powers of its variable, lowest first. A fit whose first omitted Chebyshev
coefficient exceeds its tolerance stops the run.
"""

import argparse
import math
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import mpmath as mp
from flint import acb, arb, ctx

mp.mp.dps = 80
Function = Callable[[mp.mpf], mp.mpf]
Span = tuple[Any, Any]
TABLES = Path(__file__).resolve().parents[2] / "crates/specfun/src/tables"
HALF = mp.mpf(1) / 2
UNIT = (-1, 1)


def nodes(span: Span, count: int) -> list[mp.mpf]:
    low, high = map(mp.mpf, span)
    return [low + (high - low) * (1 + mp.cospi((k + HALF) / count)) / 2 for k in range(count)]


def interpolate(span: Span, values: Sequence[mp.mpf], tolerance: float) -> list[mp.mpf]:
    """Power series through `values` at `nodes`, less the last two Chebyshev terms."""
    count = len(values)
    series = [
        sum(v * mp.cospi(j * (k + HALF) / count) for k, v in enumerate(values)) * 2 / count
        for j in range(count)
    ]
    series[0] /= 2
    if (omitted := abs(series[-1]) + abs(series[-2])) > tolerance:
        raise ArithmeticError(f"{count - 2} terms leave an error of {float(omitted):.1e}")
    low, high = map(mp.mpf, span)
    slope, offset = 2 / (high - low), (low + high) / (low - high)
    total = [mp.mpf(0)] * count
    previous, current = [offset, slope, *total[2:]], [mp.mpf(1), *total[1:]]
    for weight in series[:-2]:
        total = [t + weight * c for t, c in zip(total, current)]
        raised = zip(current, [0, *current], previous)
        previous, current = current, [2 * (offset * c + slope * r) - p for c, r, p in raised]
    return total[:-2]


def fit(f: Function, span: Span, terms: int, tolerance: float = 5e-17) -> list[mp.mpf]:
    # A node can fall on a removable singularity, which the nudge steps past.
    return interpolate(span, [f(x + 1e-25) for x in nodes(span, terms + 2)], tolerance)


def fit_surface(
    f: Callable[[mp.mpf, mp.mpf], mp.mpf], span: Span, rows: int, top: float, columns: int
) -> list[list[mp.mpf]]:
    """f(u, v) for u in `span` and 0 <= v <= top: rows are powers of u, columns powers of v."""
    in_v = [fit(partial(f, u), (0, top), columns, 1e-16) for u in nodes(span, rows + 2)]
    in_u = [interpolate(span, column, 1e-16 / top**j) for j, column in enumerate(zip(*in_v))]
    return [list(row) for row in zip(*in_u)]


def fit_rows(
    f: Function, last: int, terms: int = 8, tolerance: float = 5e-17
) -> list[list[mp.mpf]]:
    """f on [0, last]: row k is in the distance from the whole number k."""

    def row(k: int) -> list[mp.mpf]:
        span = (-0.5 if k else 0, 0.5 if k < last else 0)
        return fit(lambda u: f(k + u), span, terms, tolerance)

    return [row(k) for k in range(last + 1)]


def by_arb(f: Callable[[arb], arb], x: mp.mpf) -> mp.mpf:
    """For Bessel functions of whole order, where mpmath is slow."""
    for doubling in range(8):
        ctx.prec = 400 << doubling
        value = f(arb(str(x)).mid())
        if value.rel_accuracy_bits() > 200:
            return mp.mpf(value.mid().str(80, radius=False))
    raise ArithmeticError(f"too few digits at {x}")


def literal(values: Sequence[Any], indent: str = "") -> str:
    if len(values) == 1:
        return f"[{float(values[0])!r}]"
    inner = indent + "    "
    if isinstance(values[0], list):
        body = "\n".join(f"{inner}{literal(row, inner)}," for row in values)
    else:
        text = " ".join(f"{float(value)!r}," for value in values)
        body = textwrap.fill(
            text, 100, initial_indent=inner, subsequent_indent=inner, break_on_hyphens=False
        )
    return f"[\n{body}\n{indent}]"


def shape(values: Any) -> str:
    return f"[{shape(values[0])}; {len(values)}]" if isinstance(values, list) else "f64"


def table(name: str, doc: str, values: list[Any]) -> str:
    comment = textwrap.fill(doc, 100, initial_indent="/// ", subsequent_indent="/// ")
    return f"{comment}\npub static {name}: {shape(values)} = {literal(values)};\n"


def elementary() -> Iterator[str]:
    yield table(
        "SIN_PI",
        "sin(πz)/z in z², for |z| ≤ 1/2.",
        fit(lambda s: mp.sinpi(mp.sqrt(s)) / mp.sqrt(s), (0, 0.25), 9),
    )
    yield table(
        "ATANH_TAIL",
        "(atanh w - w)/w³ in w², for |w²| ≤ 1/9.",
        fit(lambda s: mp.hyp2f1(1, 1.5, 2.5, s) / 3, (-1 / 9, 1 / 9), 13),
    )
    yield table(
        "LN_TAIL",
        "2 (atanh w - w)/w³ in w², for |w| ≤ 3 - √8.",
        fit(lambda s: 2 * mp.hyp2f1(1, 1.5, 2.5, s) / 3, (0, 0.0295), 7, 1e-15),
    )
    yield table(
        "EXP_TAIL",
        "(exp r - 1 - r)/r², for |r| ≤ 0.0055.",
        fit(lambda r: mp.hyp1f1(1, 3, r) / 2, (-0.0055, 0.0055), 4, 1e-12),
    )
    yield table(
        "POWERS_OF_TWO", "2 to the power k/64.", [[2 ** (k * HALF / 32)] for k in range(64)]
    )
    yield table(
        "SIN_TAIL",
        "(sin r - r)/r³ in r², for |r| ≤ 2.",
        fit(lambda s: (mp.sinc(mp.sqrt(s)) - 1) / s, (0, 4), 9, 1e-17),
    )


def gamma() -> Iterator[str]:
    def stirling(s: mp.mpf) -> mp.mpf:
        x = 1 / mp.sqrt(s)
        return x * (mp.loggamma(x) - (x - HALF) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    def digamma_tail(s: mp.mpf) -> mp.mpf:
        x = 1 / mp.sqrt(s)
        return (mp.log(x) - HALF / x - mp.digamma(x)) / s

    def digamma_core(z: mp.mpf) -> mp.mpf:
        return mp.digamma(z + 1.5) * (z + 1.5) / (z + 1.5 - root)

    def ln_gamma_piece(piece: int) -> list[mp.mpf]:
        width = mp.mpf(2) ** (piece // 16 - 5)
        low = (16 + piece % 16) * width

        def f(u: mp.mpf) -> mp.mpf:
            return mp.loggamma(low + u) / ((low + u - 1) * (low + u - 2))

        return fit(f, (0, width), 9, 2e-17)

    root, large = mp.findroot(mp.digamma, 1.46), (0, 9.5**-2)
    yield table("FACTORIAL", "n!, correctly rounded.", [math.factorial(n) for n in range(171)])
    yield table(
        "RECIPROCAL_GAMMA",
        "(1/Γ(1 + z) - 1)/z, for |z| ≤ 1/2.",
        fit(lambda z: (mp.rgamma(1 + z) - 1) / z, (-0.5, 0.5), 16),
    )
    yield table(
        "STIRLING",
        "x (ln Γ(x) - (x - 1/2) ln x + x - ln √(2π)) in 1/x², for x ≥ 9.5.",
        fit(stirling, large, 6),
    )
    yield table(
        "DIGAMMA_TAIL",
        "x² (ln x - 1/(2x) - ψ(x)) in 1/x², for x ≥ 9.5.",
        fit(digamma_tail, large, 6, 1e-16),
    )
    yield table("DIGAMMA_ROOT", "The positive zero of ψ, as a sum.", [root, root - float(root)])
    yield table(
        "DIGAMMA_CORE",
        "x ψ(x)/(x - root) in x - 3/2, for 1 ≤ x ≤ 2.",
        fit(digamma_core, (-0.5, 0.5), 17),
    )
    yield table(
        "LN_GAMMA",
        "ln Γ(x)/((x - 1)(x - 2)) for 1/2 ≤ x < 16. Each doubling of x has 16 rows of equal width, "
        "in the distance from their lower ends.",
        [ln_gamma_piece(piece) for piece in range(80)],
    )
    yield table(
        "TRIGAMMA",
        "x ψ′(x) for x ≥ 1, by rows in 32/x.",
        fit_rows(lambda t: 32 / t * mp.psi(1, 32 / t), 32),
    )


def erf() -> Iterator[str]:
    def erfcx_piece(piece: int) -> list[mp.mpf]:
        def f(u: mp.mpf) -> mp.mpf:
            x = 2 * (piece + u) / (64 - piece - u)
            return (x + 2) * mp.exp(x * x) * mp.erfc(x)

        return fit(f, (-0.5, 0.5 if piece < 64 else 0), 8)

    def quantile_piece(piece: int) -> list[mp.mpf]:
        def f(u: mp.mpf) -> mp.mpf:
            t = 2 ** ((piece + 1) // 2) * (1.25 + (piece + 1) % 2 / 2 + u / 4)
            return mp.findroot(lambda x: mp.log(mp.ncdf(-x)) + t * t / 2, t - 1 / t) / t

        return fit(f, UNIT, 17)

    yield table(
        "ERFCX",
        "(x + 2) erfcx(x) in 64x/(x + 2) less the nearest whole number, which picks the row.",
        [erfcx_piece(piece) for piece in range(65)],
    )
    yield table(
        "ERFCX_CENTRE",
        "erfcx(x) for |x| ≤ 1/8.",
        fit(lambda x: mp.exp(x * x) * mp.erfc(x), (-0.125, 0.125), 12),
    )
    yield table(
        "QUANTILE_CENTRE",
        "Q⁻¹(1/2 - d)/d in d², for |d| ≤ 1/4.",
        fit(lambda s: mp.erfinv(2 * mp.sqrt(s)) * mp.sqrt(2 / s), (0, 1 / 16), 15),
    )
    yield table(
        "QUANTILE_TAIL",
        "Q⁻¹(exp(-t²/2))/t, with t in [1.5, 2], [2, 3], [3, 4], [4, 6], ... mapped to [-1, 1].",
        [quantile_piece(piece) for piece in range(10)],
    )


def incomplete_gamma() -> Iterator[str]:
    def remainder(eta: mp.mpf, inverse: mp.mpf) -> mp.mpf:
        a, exponent = 1 / inverse, eta * eta / 2
        x = -a * mp.lambertw(-mp.exp(-1 - exponent), -1 if eta > 0 else 0).real
        tail = mp.gammainc(a, *((x, mp.inf) if eta > 0 else (0, x)), regularized=True)
        excess = mp.sign(eta) * (tail - mp.erfc(mp.sqrt(a * exponent)) / 2)
        return excess * mp.sqrt(2 * mp.pi * a) * mp.exp(a * exponent)

    yield table(
        "TEMME",
        "The sum in DLMF 8.12.8 for a ≥ 30 and 1/2 ≤ x/a ≤ 2: rows in η, columns in 1/a.",
        fit_surface(remainder, (-0.63, 0.79), 15, 1 / 30, 7),
    )


def debye_polynomials(count: int) -> list[list[Fraction]]:
    """Row k holds U_k(p)/p^k in powers of p², by DLMF 10.41.9."""
    rows = [[Fraction(1)]]
    for k in range(count):
        row = [Fraction(0)] * (k + 2)
        for j, c in enumerate(rows[-1]):
            n = k + 2 * j
            row[j] += c * (Fraction(n, 2) + Fraction(1, 8 * (n + 1)))
            row[j + 1] -= c * (Fraction(n, 2) + Fraction(5, 8 * (n + 3)))
        rows.append(row)
    return rows


def olver_coefficient(n: int, zeta: mp.mpf) -> mp.mpf:
    """A_k(ζ) for n = 2k and B_k(ζ) for n = 2k + 1, by DLMF 10.20.10 and 10.20.11."""
    root = mp.sqrt(mp.mpc(zeta))
    angle = mp.findroot(lambda t: t - mp.tanh(t) - 2 * root**3 / 3, root * (1.26 + zeta / 3))
    p, u, total = 1 / mp.tanh(angle), mp.mpf(1), mp.mpf(0)
    for j, row in enumerate(reversed(debye_polynomials(n))):
        weight = u if n % 2 else u * (6 * j + 1) / (1 - 6 * j)
        debye = sum(p ** (n - j + 2 * i) * c.numerator / c.denominator for i, c in enumerate(row))
        total += weight * (1.5 / root**3) ** j * debye
        u *= mp.mpf((6 * j + 1) * (6 * j + 3) * (6 * j + 5)) / (216 * (2 * j + 1) * (j + 1))
    return (-total / root if n % 2 else total).real


def bessel() -> Iterator[str]:
    def amplitude(turn: mp.mpc, part: str, piece: int, u: mp.mpf, square: mp.mpf) -> mp.mpf:
        x = 4 * 2**piece / (u + 3) if piece < 3 else 16 / (u + 1)
        z, nu = turn * x, mp.sqrt(square)
        value = mp.besselk(nu, z) * mp.exp(z) * mp.sqrt(2 * z / mp.pi)
        return getattr((value - 1) * x / (square - 0.25), part)

    def pieces(turn: mp.mpc, part: str) -> list[list[list[mp.mpf]]]:
        return [fit_surface(partial(amplitude, turn, part, k), UNIT, 16, 1, 9) for k in range(4)]

    layout = (
        "Rows are in 1/x mapped to [-1, 1], for x in [1, 2], [2, 4], [4, 8] and [8, ∞); "
        "columns are in ν² ≤ 1."
    )
    yield table(
        "K_AMPLITUDE",
        f"x (A - 1)/(ν² - 1/4), where K = A exp(-x) √(π/(2x)). {layout}",
        pieces(1, "real"),
    )
    yield table(
        "HANKEL_P", "The same for A = P + iQ of DLMF 10.17.3: real part.", pieces(-1j, "real")
    )
    yield table("HANKEL_Q", "Its imaginary part.", pieces(-1j, "imag"))
    yield table(
        "DEBYE",
        "Uₖ(p)/pᵏ of DLMF 10.41.9 in p², for k = 1 to 12, end to end.",
        [c for row in debye_polynomials(12)[1:] for c in row],
    )
    # Each coefficient is divided by at least 50ⁿ, which its tolerance allows for.
    olver = [fit(partial(olver_coefficient, n), UNIT, 18, 5e-17 * 50**n) for n in range(1, 8)]
    yield table(
        "OLVER",
        "B₀, A₁, B₁, A₂, B₂, A₃ and B₃ of DLMF 10.20.4 as columns; rows are in ζ, for |ζ| ≤ 1.",
        [list(row) for row in zip(*olver)],
    )


def bessel_01() -> Iterator[str]:
    def i_scaled(n: int, x: arb) -> arb:
        return x.bessel_i(n, scaled=True) * (x + 4).sqrt() * ((x + 4) / x) ** n

    def i_ratio(x: arb) -> arb:
        return i_scaled(1, x) / i_scaled(0, x)

    def k_scaled(n: int, x: arb) -> arb:
        return x.bessel_k(n, scaled=True) * x.sqrt()

    def hankel(n: int, x: arb) -> acb:
        lag = acb(0, (2 * n + 1) * arb.pi() / 4 - x).exp()
        return acb(x.bessel_j(n), x.bessel_y(n)) * lag * x.sqrt()

    def modulus(n: int, x: arb) -> arb:
        return abs(hankel(n, x))

    def phase(n: int, x: arb) -> arb:
        return hankel(n, x).arg()

    def regular(f: Callable[[arb, int], arb], n: int, x: arb) -> arb:
        return f(x, n) / x**n

    def k_rest(n: int, x: arb) -> arb:
        return (x.bessel_k(n) + (-1) ** n * x.log() * x.bessel_i(n) - n / x) / x**n

    def y_rest(n: int, x: arb) -> arb:
        return (-arb.pi() / 2 * x.bessel_y(n) + x.log() * x.bessel_j(n) - n / x) / x**n

    def from_zero(f: Callable[[arb], arb]) -> list[list[mp.mpf]]:
        return fit_rows(lambda t: by_arb(f, 4 * t / (64 - t)), 64, 9)

    def from_one(f: Callable[[arb], arb]) -> list[list[mp.mpf]]:
        return fit_rows(lambda t: by_arb(f, 64 / t), 64)

    def below_one(f: Callable[[arb], arb]) -> list[mp.mpf]:
        return fit(lambda s: by_arb(f, mp.sqrt(s)), (0, 1), 8)

    def j_rows(n: int) -> list[list[mp.mpf]]:
        f = partial(regular, arb.bessel_j, n)
        return fit_rows(lambda t: by_arb(f, t / 2), 64, 11, 1e-17)

    def both(
        layout: Callable[[Callable[[arb], arb]], list[Any]], f: Callable[[int, arb], arb]
    ) -> list[Any]:
        return [layout(partial(f, n)) for n in (0, 1)]

    yield table(
        "I_SCALED",
        "exp(-x) Iₙ(x) √(x + 4) ((x + 4)/x)ⁿ for n = 0 and 1, by rows in 64x/(x + 4).",
        both(from_zero, i_scaled),
    )
    yield table("I_RATIO", "The second of those over the first.", from_zero(i_ratio))
    yield table("K_SCALED", "exp(x) Kₙ(x) √x for x ≥ 1, by rows in 64/x.", both(from_one, k_scaled))
    yield table("MODULUS", "|Jₙ + iYₙ| √x, in the same way.", both(from_one, modulus))
    yield table("PHASE", "arg(Jₙ + iYₙ) - x + (2n + 1)π/4, in the same way.", both(from_one, phase))
    yield table("J_NEAR", "Jₙ(x)/xⁿ for x ≤ 32, by rows in 2x.", [j_rows(0), j_rows(1)])
    yield table(
        "K_SERIES",
        "A and B in x² ≤ 1, where Kₙ = n/x + xⁿ (A ln x + B).",
        [
            [
                [(-1) ** (n + 1) * c for c in below_one(partial(regular, arb.bessel_i, n))],
                below_one(partial(k_rest, n)),
            ]
            for n in (0, 1)
        ],
    )
    yield table(
        "Y_SERIES",
        "The same for -πYₙ/2.",
        [
            [
                [-c for c in below_one(partial(regular, arb.bessel_j, n))],
                below_one(partial(y_rest, n)),
            ]
            for n in (0, 1)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is out of date")
    modules = {f.__name__: f for f in (elementary, gamma, erf, incomplete_gamma, bessel, bessel_01)}
    parser.add_argument("--only", nargs="+", choices=modules, default=modules, help="these files")
    options = parser.parse_args()
    for module in map(modules.__getitem__, options.only):
        path = TABLES / f"{module.__name__}.rs"
        header = f"// Written by xtask/reference/{Path(__file__).name}. Do not edit.\n"
        text = "\n".join([header, *module()])
        if not options.check:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is out of date")


if __name__ == "__main__":
    main()
