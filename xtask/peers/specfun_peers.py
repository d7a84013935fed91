"""Time SciPy's form of one special function over the arguments in a case file.

usage: specfun_peers.py CASES.csv, whose stem names the function. The time is per value.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import special
from timing import report

# The forms at orders 0 and 1.
BESSEL = {
    "bessel_j": (special.j0, special.j1),
    "bessel_y": (special.y0, special.y1),
    "bessel_i": (special.i0, special.i1),
    "bessel_k": (special.k0, special.k1),
    "bessel_i_scaled": (special.i0e, special.i1e),
    "bessel_k_scaled": (special.k0e, special.k1e),
}


def form(name: str, columns: np.ndarray) -> Callable[[], object]:
    x, out = columns[-1], np.empty_like(columns[-1])
    if name in BESSEL:
        function = BESSEL[name][int(columns[0, 0])]
        return lambda: function(x, out=out)
    negated = -x
    forms: dict[str, Callable[[], object]] = {
        "bessel_i_ratio": lambda: np.divide(special.i1e(x), special.i0e(x), out=out),
        "erfc": lambda: special.erfc(x, out=out),
        "gaussian_q": lambda: special.ndtr(negated, out=out),
        "ln_gamma": lambda: special.gammaln(x, out=out),
    }
    return forms[name]


if __name__ == "__main__":
    path = Path(sys.argv[1])
    arguments = np.genfromtxt(path, delimiter=",", skip_header=1)[:, 1:-2].T.copy()
    report("SciPy", form(path.stem, arguments), per=arguments.shape[1])
