//! The value of `during`: wall-clock hours on some days of the week, in one zone.

use std::collections::BTreeSet;

use jiff::civil::{Date, DateTime, Time};

use crate::Timestamp;
use crate::clock::Zone;

/// How many days ahead [`Period::next_change`] looks.
const HORIZON_DAYS: usize = 400;

#[derive(Debug)]
pub(crate) struct Period {
    pub(crate) zone: Zone,
    /// The days on which it starts, from Monday.
    pub(crate) days: [bool; 7],
    /// It is inside the period.
    pub(crate) from: Time,
    /// It is outside the period. Unless it is after `from`, it is on the next day.
    pub(crate) to: Time,
    /// The dates on which it does not start.
    pub(crate) except: BTreeSet<Date>,
}

impl Period {
    pub(crate) fn contains(&self, now: Timestamp) -> bool {
        self.contains_wall_time(self.zone.wall_time(now))
    }

    pub(crate) fn contains_wall_time(&self, wall: DateTime) -> bool {
        let (today, time) = (wall.date(), wall.time());
        match (self.from <= time, time < self.to) {
            (has_started, has_not_ended) if self.from < self.to => {
                has_started && has_not_ended && self.starts_on(today)
            }
            (true, _) => self.starts_on(today),
            (false, true) => today.yesterday().is_ok_and(|date| self.starts_on(date)),
            (false, false) => false,
        }
    }

    /// When the period next opens, or if it is open when it closes.
    pub(crate) fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let is_open = self.contains(now);
        let differs = |time: &Timestamp| *time > now && self.contains(*time) != is_open;
        let today = self.zone.wall_time(now).date();
        let dates = std::iter::successors(Some(today), |date| date.tomorrow().ok());
        let edge = if is_open { self.to } else { self.from };
        let edges = dates.take(HORIZON_DAYS).map(|date| date.to_datetime(edge));
        let edges = edges.filter(|wall| self.contains_wall_time(*wall) != is_open);
        let by_the_clock = edges.flat_map(|wall| self.zone.moments(wall)).find(differs);
        // When the clocks are changed, they may jump over an edge.
        by_the_clock.into_iter().chain(self.zone.next_clock_change(now).filter(differs)).min()
    }

    fn starts_on(&self, date: Date) -> bool {
        let day = usize::from(date.weekday().to_monday_zero_offset().unsigned_abs());
        self.days.get(day) == Some(&true) && !self.except.contains(&date)
    }
}
