"""Scores a norm estimator on real and awkward data: python norms.py 'COMMAND' [SEED].

COMMAND is run as `COMMAND FILE.npy --noise-std S [--magnitudes DIM]` and prints, for each row or
magnitude, an estimate and the two ends of its 95% interval. Needs numpy, scipy, scikit-learn,
statsmodels, matplotlib and pillow. The baseline is the one-liner sqrt(max(0, |y|^2 - n S^2)).
"""

import gzip
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
from matplotlib import cbook
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import stats
from sklearn import datasets, linear_model
from statsmodels import datasets as tables

Array = NDArray[np.float64]
Verdict = tuple[str, bool]


def patches(image: str, side: int, rng: Generator) -> Array:
    grey = datasets.load_sample_image(image).mean(2)
    corners = rng.integers(0, np.array(grey.shape) - side, (2000, 2))
    return np.array([grey[i : i + side, j : j + side].ravel() for i, j in corners])


def gradients(features: Array, labels: Array) -> Array:
    """The per-example gradients of a fitted logistic regression."""
    fit = linear_model.LogisticRegression(max_iter=1000).fit(features, labels)
    return np.asarray((fit.predict_proba(features)[:, 1] - labels)[:, None] * features)


def data_sets(rng: Generator) -> dict[str, Array]:
    digits, image = datasets.load_digits(), patches("china.jpg", 8, rng)
    centres = rng.normal(size=(5, 16)) * np.array([[0.2], [0.5], [1], [2], [4]])
    return {
        "wine": datasets.load_wine().data,
        "iris": datasets.load_iris().data,
        "diabetes": datasets.load_diabetes().data,
        "breast cancer": datasets.load_breast_cancer().data,
        "digits": digits.data,
        "image patches": image,
        "centred patches": image - image.mean(1, keepdims=True),
        "health survey": rng.permutation(tables.randhie.load().data.to_numpy(float))[:2000],
        "economy": tables.macrodata.load().data.to_numpy(float)[:, 2:],
        "gradients": gradients(digits.data / 16, (digits.target > 4) * 1.0),
        "sparse": rng.normal(size=(2000, 100)) * (rng.random((2000, 100)) < 0.03),
        "heavy tails": rng.normal(size=(2000, 32)) / np.sqrt(rng.chisquare(3, (2000, 1)) / 3),
        "clusters": centres[rng.integers(0, 5, 2000)] + 0.2 * rng.normal(size=(2000, 16)),
        "three decades": rng.normal(size=(2000, 100)) * 10 ** rng.uniform(-2, 1, (2000, 1)),
        "white Gaussian": rng.normal(size=(2000, 32)),
    }


def run(command: str, values: Array, noise_std: float, *flags: str) -> Array:
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, values)
        words = [*shlex.split(command), file.name, "--noise-std", repr(float(noise_std)), *flags]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        return np.full((3, len(values)), np.nan)
    return np.loadtxt(done.stdout.splitlines(), ndmin=2).T


def prior_free_width(observed: Array, dim: int) -> float:
    """The mean width, in noise deviations, of the interval that inverts the noncentral chi law."""
    top = observed.max() + 6
    grid = np.union1d(np.linspace(1e-6, min(top, 40), 200), np.linspace(1e-6, top, 200))
    high, low = (
        np.interp(observed**2, stats.ncx2.ppf(p, dim, grid**2), grid) for p in (0.025, 0.975)
    )
    return float(np.mean(high - low))


def trial(
    command: str, draws: list[Array], noise_std: float, rng: Generator
) -> tuple[float, float, float]:
    """The RMSE over the baseline's, the coverage, and the width over the prior-free interval's."""
    noisy = [x + noise_std * rng.normal(size=x.shape) for x in draws]
    estimate, low, high = np.hstack([run(command, y, noise_std) for y in noisy])
    true, seen = (np.linalg.norm(np.vstack(rows), axis=1) for rows in (draws, noisy))
    dim = draws[0].shape[1]
    baseline = np.sqrt(np.maximum(0, seen**2 - dim * noise_std**2))
    return (
        float(np.linalg.norm(estimate - true) / np.linalg.norm(baseline - true)),
        float(np.mean((low <= true) & (true <= high))),
        float(np.mean(high - low)) / noise_std / prior_free_width(seen / noise_std, dim),
    )


def many_rows(
    command: str, sets: dict[str, Array], goal: float, rng: Generator
) -> Iterator[Verdict]:
    scores = []
    for name, x in sets.items():
        for level in (0.1, 1, 3):
            scores.append(
                trial(command, [x] * -(-1700 // len(x)), level * np.sqrt(x.var(0).mean()), rng)
            )
            ratio, coverage, _ = scores[-1]
            yield (
                f"{name}, noise {level}: RMSE ratio {ratio:.2f}, coverage {coverage:.0%}",
                ratio <= 1.03 and coverage >= 0.92,
            )
    ratio, _, width = np.exp(np.log(np.maximum(scores, 1e-9)).mean(0))
    yield f"geometric mean RMSE ratio {ratio:.3f} (goal {goal})", ratio <= goal
    yield f"geometric mean width ratio {width:.3f} (goal {goal + 0.12:.2f})", width <= goal + 0.12


def weak_evidence(command: str, rng: Generator) -> Iterator[Verdict]:
    """Too few rows, or too much noise, to pin the prior down."""
    for rows, dim, signal_std, noise_std in (
        (1, 3, 2, 1), (1, 10_000, 0.3, 1), (3, 5, 1, 1), (10, 64, 1, 3), (10, 1000, 1, 3),
        (100, 64, 1, 3), (100, 10_000, 0.1, 1), (1000, 64, 1, 10), (1000, 100, 0, 1),
    ):  # fmt: skip
        draws = [signal_std * rng.normal(size=(rows, dim)) for _ in range(200 if rows < 10 else 30)]
        ratio, coverage, width = trial(command, draws, noise_std, rng)
        holds = ratio <= 1.05 and coverage >= 0.9 and width <= 1.25
        yield (
            f"{rows} x {dim}: RMSE ratio {ratio:.2f}, coverage {coverage:.0%}, width ratio {width:.2f}",
            holds,
        )
    y = rng.normal(size=(1000, 64))
    y[0, 0] += 50
    estimate, low, high = run(command, y, 1)[:, 0]
    yield (
        f"one row of norm 50 among zeros: {estimate:.1f}",
        abs(estimate - 50) < 4 and 3 < high - low < 5,
    )


def magnitudes(command: str, rng: Generator) -> Iterator[Verdict]:
    """An MRI slice at a mean SNR of 3, from one coil and from eight."""
    with gzip.open(str(cbook.get_sample_data("s1045.ima.gz", asfileobj=False))) as file:
        true = np.frombuffer(file.read(), ">u2")[::3].astype(float)
    noise_std = true[true > 0].mean() / 3
    for dim, goal in ((2, 0.87), (16, 1.21)):
        seen = noise_std * np.sqrt(rng.noncentral_chisquare(dim, (true / noise_std) ** 2 + 1e-300))
        estimate, low, high = run(command, seen, noise_std, "--magnitudes", str(dim))
        rmse, coverage = (
            np.sqrt(np.mean((estimate - true) ** 2)) / noise_std,
            np.mean((low <= true) & (true <= high)),
        )
        yield (
            f"MRI, dim {dim}: RMSE {rmse:.2f} noise std (goal {goal}), coverage {coverage:.0%}",
            rmse <= goal and coverage >= 0.92,
        )


if __name__ == "__main__":
    program, generator = sys.argv[1], np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 1)
    parts = (
        many_rows(program, data_sets(generator), 0.66, generator),
        weak_evidence(program, generator),
        magnitudes(program, generator),
    )
    missed = 0
    for part in parts:
        for figure, holds in part:
            print("ok   " if holds else "SHORT", figure, flush=True)
            missed += not holds
    sys.exit(bool(missed))
