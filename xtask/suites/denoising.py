"""Scores a denoiser: python denoising.py 'COMMAND' [SEED].

COMMAND is run as `COMMAND FILE.csv [--noise-std S]` on one column of numbers, and prints the clean
series. A gain is the input's MSE over the output's, in dB. Needs numpy, scipy, PyWavelets,
scikit-image and statsmodels.
"""

import shlex
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pywt
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal
from skimage.restoration import denoise_wavelet
from statsmodels import datasets as tables

Array = NDArray[np.floating]


def signals(rng: Generator) -> dict[str, Array]:
    t = np.arange(2048)
    donoho = {
        name: pywt.data.demo_signal(name, 2048)
        for name in ("Blocks", "Bumps", "HeaviSine", "Doppler")
    }
    return donoho | {
        "short Doppler": pywt.data.demo_signal("Doppler", 256),
        "spikes": (rng.random(2048) < 0.01) * rng.normal(size=2048),
        "ring-down at the start": np.exp(-t / 10) * np.cos(t),
        "step": (t[:200] > 80) * 1.0,
        "ramp": t * 1.0,
        "tone": np.sin(0.3 * t),
        "chirp over the whole band": signal.chirp(t, 0, 2048, 0.5),
        "CO2": tables.co2.load().data.co2.interpolate().to_numpy(),
        "GDP": tables.macrodata.load().data.realgdp.to_numpy(),
        "first-order process": signal.lfilter([1], [1, -0.95], rng.normal(size=8192)),
    }


def run(command: str, noisy: Array, *flags: str) -> Array:
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file.name, noisy)
        done = subprocess.run(
            [*shlex.split(command), file.name, *flags], capture_output=True, text=True, check=False
        )
    return noisy * np.nan if done.returncode else np.loadtxt(done.stdout.splitlines())


def spun_bayes_shrink(x: Array) -> Array:
    shifted = (np.roll(denoise_wavelet(np.roll(x, i), wavelet="sym4"), -i) for i in range(8))
    return np.asarray(sum(shifted)) / 8


PEERS: list[Callable[[Array], Array]] = [
    spun_bayes_shrink,
    lambda x: signal.wiener(x - x.mean(), 5) + x.mean(),
    lambda x: signal.savgol_filter(x, 11, 3),
]


def gain(method: Callable[[Array], Array], clean: Array, draws: Array) -> float:
    with warnings.catch_warnings(action="ignore"):
        outputs = np.array([method(x) for x in draws])
    return float(10 * np.log10(np.mean((draws - clean) ** 2) / np.mean((outputs - clean) ** 2)))


def score(
    command: str, cases: dict[str, Array], goal: float, rng: Generator
) -> Iterator[tuple[str, bool]]:
    """The lead is over the best peer of each case, or over doing nothing where they all do harm."""
    leads = []
    for name, clean in cases.items():
        for snr in (5, 17, 30):
            std = float(clean.std() * 10 ** (-snr / 20))
            draws = clean + std * rng.normal(size=(-(-4000 // len(clean)), len(clean)))
            blind = gain(lambda x: run(command, x), clean, draws)
            given = gain(lambda x, std=std: run(command, x, "--noise-std", repr(std)), clean, draws)  # type: ignore[misc]
            peer = max(0, *(gain(method, clean, draws) for method in PEERS))
            leads.append(blind - peer)
            yield (
                f"{name}, {snr} dB: gain {blind:.1f}, with the level {given:.1f}, best peer {peer:.1f}",
                blind >= -1 and given >= max(0, peer - 1) - 0.2,
            )
    yield (
        f"mean lead with no level given {np.mean(leads):.1f} dB (goal {goal})",
        bool(np.mean(leads) >= goal),
    )


if __name__ == "__main__":
    generator = np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 1)
    missed = 0
    for figure, holds in score(sys.argv[1], signals(generator), 3.5, generator):
        print("ok   " if holds else "SHORT", figure, flush=True)
        missed += not holds
    sys.exit(bool(missed))
