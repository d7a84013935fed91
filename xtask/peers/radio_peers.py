"""Times NumPy and SciPy on an OFDM receiver. Usage: radio_peers.py JOB IS_COMPLEX SIZE..."""

import numpy as np
from lmmse_peers import Array, normal, run
from scipy import linalg
from timing import report

NOISE = 0.01


def adjoint(matrices: Array) -> Array:
    return matrices.conj().transpose(0, 2, 1)


def equalise(_: int, antennas: int, streams: int, problems: int, bits: int, kind: int) -> None:
    """The noise is white, has one interferer, or has one for each problem: kinds 0, 1 and 2."""
    dtype, name = f"complex{2 * bits}", "Batched `numpy.linalg.solve`"
    h, y = (normal(1, problems, antennas, n).astype(dtype) for n in (streams, 1))
    if kind:
        u = normal(1, problems if kind == 2 else 1, antennas, 1)
        noise = NOISE * (1e8 * u @ adjoint(u) + np.eye(antennas))
        report(name, lambda: adjoint(h) @ np.linalg.solve(h @ adjoint(h) + noise, y))
        return
    ridge = (NOISE * np.eye(streams)).astype(dtype)

    def normal_equations() -> tuple[Array, Array]:
        left = adjoint(h)
        return left @ h + ridge, left @ y

    if antennas == streams:
        gram, matched = normal_equations()
        report(name, lambda: np.linalg.solve(gram, matched))
    else:
        report(name, lambda: np.linalg.solve(*normal_equations()))


def correlations(count: int) -> Array:
    """Of each subcarrier with each pilot. They are real for a profile that is centred on 0."""
    return linalg.toeplitz(np.sinc(30e3 * 3e-6 * np.arange(count)))[:, ::2]


def gain_and_errors(count: int) -> tuple[Array, Array]:
    cross = correlations(count)
    factor = linalg.cho_factor(cross[::2] + NOISE * np.eye(count // 2), check_finite=False)
    gain = linalg.cho_solve(factor, cross.T, check_finite=False).T
    return gain, 1 - np.einsum("ij,ij->i", gain, cross)


def design(_: int, count: int) -> None:
    report("`scipy.linalg.cho_solve`, real", lambda: gain_and_errors(count))


def estimate(_: int, count: int, receptions: int) -> None:
    gain, parts = gain_and_errors(count)[0], normal(0, count // 2, 2 * receptions)
    report("NumPy's product with a real gain", lambda: gain @ parts)


def demap(_: int, count: int, exact: int) -> None:
    """256-QAM, one axis at a time. The exact form takes no care of underflow."""
    parts, index = normal(0, 2 * count) / 2, np.arange(16)
    levels = (15 - 2 * index[:, None]) / np.sqrt(170)
    is_one = (index ^ index >> 1) >> np.arange(4)[:, None] & 1 == 1

    def ratios(x: Array) -> object:
        logs = -300.0 * (x - levels) ** 2
        if exact:
            terms = np.exp(logs) + 1e-300
            return np.log((~is_one @ terms) / (is_one @ terms))
        return [logs[~ones].max(0) - logs[ones].max(0) for ones in is_one]

    report("NumPy, in blocks", lambda: [ratios(x) for x in np.array_split(parts, count // 2000)])


if __name__ == "__main__":
    run(equalise, design, estimate, demap)
