"""What statsmodels finds for three series. Usage: make_statsmodels_cases.py OUT_FILE

The yearly flow of the Nile (Cobb, 1978) and the weekly CO2 at Mauna Loa (Keeling and Whorf, 2004)
are public-domain data sets that come with statsmodels. The ARMA(2, 1) series is simulated.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy import signal


def summary(model: Any, parameters: list[float]) -> dict[str, object]:
    """The series, its likelihood, and the smoothed first two states at 20 steps."""
    model.ssm.tolerance = 0
    found = model.smooth(parameters)
    steps = np.linspace(0, model.nobs - 1, 20).astype(int)
    return {
        "xs": [None if np.isnan(x) else x for x in model.endog.ravel()],
        "ln_likelihood": found.llf_obs.sum(),
        "smoothed": [
            [int(t), j, found.smoothed_state[j, t], found.smoothed_state_cov[j, j, t]]
            for t in steps
            for j in range(min(2, model.k_states))
        ],
    }


def main() -> None:
    rng = np.random.default_rng(1)
    arma = signal.lfilter([1, 0.4], [1, -0.5, -0.25], rng.normal(size=400)).round(4)
    arma[rng.random(400) < 0.1] = np.nan
    nile, co2 = (
        sm.datasets.nile.load().data.volume.to_numpy(),
        sm.datasets.co2.load().data.co2.to_numpy(),
    )
    components = sm.tsa.UnobservedComponents
    cases = {
        "nile": summary(components(nile, "llevel", use_exact_diffuse=True), [15099, 1469.1]),
        "co2": summary(
            components(co2, "lltrend", seasonal=52, use_exact_diffuse=True),
            [0.05, 0.06, 1e-6, 1e-3],
        ),
        "arma": summary(sm.tsa.SARIMAX(arma, order=(2, 0, 1)), [0.5, 0.25, 0.4, 1]),
    }
    Path(sys.argv[1]).write_text(json.dumps(cases, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
