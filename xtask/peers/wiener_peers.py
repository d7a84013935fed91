"""Times NumPy and SciPy on filters. Usage: wiener_peers.py JOB IS_COMPLEX SIZE..."""

import numpy as np
from lmmse_peers import Array, normal, run
from scipy import linalg, signal
from timing import report


def design(is_complex: int, taps: int) -> None:
    cross = normal(is_complex, taps)
    auto = (1 / np.arange(1, taps + 1)).astype(cross.dtype)
    name = "`scipy.linalg.solve_toeplitz`"
    report(name, lambda: linalg.solve_toeplitz(auto, cross, check_finite=False))


def apply(is_complex: int, taps: int, count: int) -> None:
    weights, x = normal(is_complex, taps), normal(is_complex, count)
    report("`scipy.signal.oaconvolve`", lambda: signal.oaconvolve(x, weights))
    if taps <= 512:
        report("`scipy.signal.lfilter`", lambda: signal.lfilter(weights, 1.0, x))


def picture(*shape: int) -> Array:
    ripples = (np.sin(step * axis) for step, axis in zip((0.05, 0.02), np.indices(shape)))
    return sum(ripples) + 0.02 * normal(0, *shape)


def denoise(_is_complex: int, *shape: int) -> None:
    from skimage.restoration import denoise_wavelet

    x, axes = picture(*shape), tuple(range(len(shape)))

    def shifted(shift: int) -> Array:
        return np.roll(denoise_wavelet(np.roll(x, shift, axes), wavelet="sym4"), -shift, axes)

    report("scikit-image's BayesShrink, 8 shifts", lambda: sum(map(shifted, range(8))) / 8)


def deblur(_is_complex: int, side: int) -> None:
    from skimage.restoration import unsupervised_wiener

    x, blur = picture(side, side), np.full((5, 5), 0.04)
    report("scikit-image's `unsupervised_wiener`", lambda: unsupervised_wiener(x, blur, rng=1))


if __name__ == "__main__":
    run(design, apply, denoise, deblur)
