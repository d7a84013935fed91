//! Root finding on the positive reals.

/// Bracketing the whole range of `f64` takes about 12 steps, and halving it to one ulp 63. A Newton
/// step that shrinks by `CONTRACTION` is worth half of such a halving.
const MOST_STEPS: usize = 200;
/// Inside a bracket, a Newton step must be shorter than this share of the last, or it is a bisection.
const CONTRACTION: f64 = 0.7;
/// Until the root is bracketed, each blind step in ln x is this many times the last.
const GROWTH: f64 = 4.0;
/// The longest step in ln x, which cannot leap from an ordinary number out of the range.
const LONGEST_REACH: f64 = 256.0;
/// More than the range of ln x, so it stands for "no step yet".
const NO_STEP: f64 = 2e3;

/// The zero of an increasing `f` in (0, `limit`), by Newton's method in ln x inside a bracket.
///
/// `f` returns its value and its derivative with respect to ln x. An infinite value counts by its
/// sign, and a poor slope only costs time. The step from the first |value| below `tolerance` is the
/// last, so the final value is about the square of `tolerance`. If `f` keeps one sign, the result is
/// 0 or `limit`. It is `None` if `f` gives NaN or the search does not settle.
///
/// ```
/// let root = specfun::increasing_root(|x| (x * x - 2.0, 2.0 * x * x), 1.0, f64::INFINITY, 1e-9);
/// assert!((root.unwrap() - 2f64.sqrt()).abs() < 1e-15);
/// assert_eq!(specfun::increasing_root(|_| (f64::NAN, 1.0), 1.0, 2.0, 1e-9), None);
/// ```
pub fn increasing_root(
    mut f: impl FnMut(f64) -> (f64, f64),
    start: f64,
    limit: f64,
    tolerance: f64,
) -> Option<f64> {
    let (mut low, mut high, mut x) = (0.0, limit, start);
    let (mut reach, mut last_step): (f64, f64) = (1.0, NO_STEP);
    for _ in 0..MOST_STEPS {
        let (value, slope) = f(x);
        if value.is_nan() {
            return None;
        }
        *(if value < 0.0 { &mut low } else { &mut high }) = x;
        let step = -value / slope;
        let newton = x * step.exp();
        let inside = slope.is_finite() && (low..=high).contains(&newton);
        if inside && (value.abs() < tolerance || newton == x) {
            return Some(newton);
        }
        let bracketed = low > 0.0 && high < f64::INFINITY;
        let next = if inside
            && step.abs()
                < if bracketed {
                    CONTRACTION * last_step
                } else {
                    reach
                } {
            newton
        } else if bracketed {
            low.sqrt() * high.sqrt()
        } else {
            reach = f64::min(GROWTH * reach, LONGEST_REACH);
            x * (if value < 0.0 { reach } else { -reach } / GROWTH).exp()
        };
        if !(low < next && next < high) {
            return Some(next.clamp(low, high));
        }
        if bracketed {
            last_step = (next / x).ln().abs().max(0.5 * last_step);
        }
        x = next;
    }
    None
}
