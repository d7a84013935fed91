//! Root finding on the positive reals.

/// The zero of an increasing `f` in (0, `limit`), by Newton's method in ln x inside a bracket.
///
/// `f` returns its value and its derivative with respect to ln x. An infinite value counts by its
/// sign. The step from the first |value| below `tolerance` is the last, so the final value is
/// about the square of `tolerance`.
pub(crate) fn increasing_root(
    mut f: impl FnMut(f64) -> (f64, f64),
    start: f64,
    limit: f64,
    tolerance: f64,
) -> f64 {
    let (mut low, mut high, mut x) = (0.0, limit, start);
    // The longest step in ln x. It doubles until the root is bracketed.
    let mut reach: f64 = 1.0;
    let mut last_step = f64::INFINITY;
    for _ in 0..200 {
        let (value, slope) = f(x);
        *(if value < 0.0 { &mut low } else { &mut high }) = x;
        let step = -value / slope;
        let newton = x * step.exp();
        let inside = slope.is_finite() && (low..=high).contains(&newton);
        if inside && (value.abs() < tolerance || newton == x) {
            return newton;
        }
        let bracketed = low > 0.0 && high < f64::INFINITY;
        let allowed = if bracketed { 0.7 * last_step } else { reach };
        let next = if inside && step.abs() < allowed {
            newton
        } else if bracketed {
            low.sqrt() * high.sqrt()
        } else {
            reach = f64::min(4.0 * reach, 256.0);
            x * (reach / 4.0)
                .copysign(if value < 0.0 { 1.0 } else { -1.0 })
                .exp()
        };
        if !(low < next && next < high) {
            return next.clamp(low, high);
        }
        if bracketed {
            last_step = (next / x).ln().abs().max(0.5 * last_step.min(1e3));
        }
        x = next;
    }
    x
}
