//! Which trials of which seeds a result holds.

use std::collections::BTreeMap;
use std::ops::Range;

/// Disjoint ranges of trials, as the end for each seed and start. Ranges that touch are joined.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Runs(BTreeMap<(u64, u64), u64>);

impl Runs {
    pub(super) fn one((seed, trials): (u64, Range<u64>)) -> Self {
        Self([((seed, trials.start), trials.end)].into())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, Range<u64>)> {
        self.0
            .iter()
            .map(|(&(seed, start), &end)| (seed, start..end))
    }

    /// The last range of `seed` that starts before `trial`.
    fn before(&self, seed: u64, trial: u64) -> Option<Range<u64>> {
        let (&(_, start), &end) = self.0.range((seed, 0)..(seed, trial)).next_back()?;
        Some(start..end)
    }

    pub(super) fn holds_any(&self, (seed, trials): &(u64, Range<u64>)) -> bool {
        self.before(*seed, trials.end)
            .is_some_and(|last| last.end > trials.start)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        other.iter().any(|run| self.holds_any(&run))
    }

    /// Adds trials of which it holds none.
    pub(super) fn insert(&mut self, (seed, trials): (u64, Range<u64>)) {
        let touching = self.before(seed, trials.start);
        let touching = touching.filter(|last| last.end == trials.start);
        let start = touching.map_or(trials.start, |last| last.start);
        let end = self.0.remove(&(seed, trials.end)).unwrap_or(trials.end);
        self.0.insert((seed, start), end);
    }
}
