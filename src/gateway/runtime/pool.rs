//! Memory that callers share, counted so that none of them can take it all.

use std::collections::BTreeMap;

use super::CallerKey;

/// A caller's only item may outgrow its share, as long as one part in this many stays free.
const RESERVE: usize = 16;

/// A caller's share is as much as stays free. So one caller gets half of the pool, two get a third
/// each, and there is always room for a newcomer.
#[derive(Default)]
pub(super) struct Pool {
    total: usize,
    by_caller: BTreeMap<CallerKey, usize>,
}

impl Pool {
    /// Changes the size of one item, unless there is no room for it to grow. With no `caller`, only
    /// the capacity limits it.
    pub(super) fn resize(
        &mut self,
        caller: Option<CallerKey>,
        from: usize,
        to: usize,
        capacity: usize,
    ) -> bool {
        let resized = |bytes: usize| bytes.saturating_sub(from).saturating_add(to);
        let total = resized(self.total);
        let own = caller.map(|key| (key, resized(self.by_caller.get(&key).map_or(0, |it| *it))));
        if to > from {
            let Some(free) = capacity.checked_sub(total) else { return false };
            // The largest message that the config allows must be able to pass.
            let is_alone = |own| total == to || own == to && free >= capacity / RESERVE;
            if own.is_some_and(|(_, own)| own > free && !is_alone(own)) {
                return false;
            }
        }
        self.total = total;
        match own {
            Some((key, 0)) => self.by_caller.remove(&key),
            Some((key, bytes)) => self.by_caller.insert(key, bytes),
            None => None,
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many items of this size a caller can add to a pool of 3,200.
    fn fill(pool: &mut Pool, caller: &str, size: usize) -> usize {
        let caller = Some(CallerKey::of(caller));
        std::iter::repeat(()).take_while(|()| pool.resize(caller, 0, size, 3_200)).count()
    }

    #[test]
    fn each_caller_leaves_as_much_as_it_takes() {
        let mut pool = Pool::default();
        assert_eq!(["a", "b", "c"].map(|caller| fill(&mut pool, caller, 400)), [4, 2, 1]);
        assert_eq!(fill(&mut pool, "d", 400), 0);
        assert_eq!(fill(&mut pool, "d", 1), 200);
    }

    #[test]
    fn a_callers_only_item_may_pass_its_share() {
        let mut pool = Pool::default();
        assert!(pool.resize(Some(CallerKey::of("a")), 0, 10, 3_200));
        assert_eq!(fill(&mut pool, "b", 2_000), 1);
        assert_eq!(fill(&mut Pool::default(), "b", 3_200), 1);
    }

    #[test]
    fn what_is_given_back_leaves_no_trace() {
        let (mut pool, caller) = (Pool::default(), Some(CallerKey::of("a")));
        assert!(pool.resize(caller, 0, 100, 3_200) && pool.resize(caller, 100, 0, 0));
        assert!(pool.total == 0 && pool.by_caller.is_empty());
    }
}
