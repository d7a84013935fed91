//! The mean of a noncentral chi variable, as its shortfall from the root mean square.
//!
//! Throughout, Z is half a noncentral chi-squared variable: a gamma variable of shape b + K, with
//! K Poisson of mean t. Its mean is m = b + t.

/// The smallest m at which `ORDERS` terms of the expansion reach full precision.
const EXPANSION_FROM: f64 = 50.0;
const ORDERS: usize = 21;

/// The deficit d in Γ(b + ½)/Γ(b) · ₁F₁(−½; b; −t) = √(b + t) · (1 − d).
///
/// A noncentral chi variable with 2b degrees of freedom and noncentrality √(2t) has mean
/// √(2b + 2t) (1 − d) and variance (2b + 2t) d (2 − d). The deficit is computed directly, so the
/// variance does not cancel. Forming 1 − d does, once b + t is well below ½.
///
/// The domain is b > 0 and t ≥ 0; the result is NaN elsewhere. The cost is bounded.
///
/// ```
/// // The mean of |N(0, 1)| is √(2/π).
/// let mean = 1.0 - specfun::chi_mean_deficit(0.5, 0.0);
/// assert!((mean - std::f64::consts::FRAC_2_PI.sqrt()).abs() < 1e-15);
/// ```
pub fn chi_mean_deficit(b: f64, t: f64) -> f64 {
    if !(b > 0.0 && t >= 0.0) {
        f64::NAN
    } else if b + t == f64::INFINITY {
        0.0
    } else if b + t < 1e-40 {
        // 1 − d is about √(πm).
        1.0
    } else if b + t >= EXPANSION_FROM {
        expansion(b, t)
    } else {
        poisson_mixture(b, t)
    }
}

/// The e(k, j) of 1 − d = Σ e(k, j) (b/m)^j m^−k, from matching powers in Kummer's equation
/// (DLMF 13.2.1).
static COEFFICIENTS: [[f64; ORDERS + 1]; ORDERS + 1] = {
    let mut e = [[0.0; ORDERS + 1]; ORDERS + 1];
    e[0][0] = 1.0;
    let mut k = 1;
    while k <= ORDERS {
        let mut j = 0;
        while j <= k {
            let s = 1.5 - (k + j) as f64;
            let diagonal = if j > 0 { e[k - 1][j - 1] } else { 0.0 };
            e[k][j] = s * ((s - 1.0) * e[k - 1][j] - (s + 1.0) * diagonal) / (k + j) as f64;
            j += 1;
        }
        k += 1;
    }
    e
};

/// The expansion in 1/m, which is uniform in b/m.
fn expansion(b: f64, t: f64) -> f64 {
    let m = b + t;
    let (inverse, share) = (1.0 / m, b / m);
    let orders = match m {
        1e6.. => 3,
        2e4.. => 4,
        1e3.. => 7,
        250.0.. => 9,
        110.0.. => 12,
        70.0.. => 16,
        _ => ORDERS,
    };
    let order = |k: usize| {
        COEFFICIENTS[k][..=k]
            .iter()
            .rfold(0.0, |sum, e| sum * share + e)
    };
    (1..=orders).rfold(0.0, |sum, k| (sum - order(k)) * inverse)
}

/// Averages the moments of √Z given K, which recur downwards in K through positive terms only.
fn poisson_mixture(b: f64, t: f64) -> f64 {
    let m = b + t;
    let root = m.sqrt();
    let last = (t + 8.5 * t.sqrt() + 12.0).max(17.0 - b) as u32;
    let mut variance = gamma_root_variance(b + f64::from(last));
    let mut mean = (b + f64::from(last) - variance).sqrt();
    // Horner sums over K, with weights t^k / k!, of 1 and of the square about √m.
    let (mut mass, mut square) = (0.0, 0.0);
    for k in (0..last).rev().map(f64::from) {
        let (inverse, weight) = (1.0 / (b + k + 0.5), t / (k + 1.0));
        let ratio = (b + k) * inverse;
        mean *= ratio;
        variance = ratio * ratio * variance + 0.25 * ratio * inverse;
        mass = mass * weight + 1.0;
        square = square * weight + (variance + (root - mean) * (root - mean));
    }
    // E(√Z − √m)² = 2md.
    square / (2.0 * m * mass)
}

/// x − (Γ(x + ½)/Γ(x))² for x ≥ 16, from the difference of two Stirling series (DLMF 5.11.8).
fn gamma_root_variance(x: f64) -> f64 {
    const SERIES: [f64; 7] = [
        -1.0 / 4.0,
        1.0 / 96.0,
        -1.0 / 320.0,
        17.0 / 7168.0,
        -31.0 / 9216.0,
        691.0 / 90112.0,
        -5461.0 / 212992.0,
    ];
    let inverse = 1.0 / x;
    let series = SERIES
        .iter()
        .rfold(0.0, |sum, c| sum * (inverse * inverse) + c);
    -x * (series * inverse).exp_m1()
}

#[cfg(test)]
mod tests {
    use super::chi_mean_deficit;

    #[test]
    fn matches_mpmath_on_both_sides_of_every_switch() {
        let cases = [
            (5e-324, 0.0, 1.0),
            (0.001, 0.01, 0.898952415147013316),
            (0.5, 0.0, 0.202115439197134644),
            (1.5, 2.5, 0.0522075292345963761),
            (10.0, 39.9, 0.00453020323802300232),
            (10.0, 40.0, 0.00452212859565625261),
            (49.5, 0.0, 0.00252202392873648922),
            (30.0, 41.0, 0.00278160646082840605),
            (64.0, 50.0, 0.00157800211694158458),
            (1.0, 260.0, 0.000957389909365606517),
            (500.0, 510.0, 0.000186270131761506679),
            (30000.0, 2.0, 4.16665796741491161e-6),
            (2000000.0, 1000.0, 6.24999824374964512e-8),
        ];
        for (b, t, truth) in cases {
            let error = (chi_mean_deficit(b, t) / truth - 1.0).abs();
            assert!(error < 16.0 * f64::EPSILON, "b = {b}, t = {t}: {error:e}");
        }
    }
}
