//! Wall-clock time. It dates things, breaks ties and ages checkpoints; it never decides what a sync keeps.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Milliseconds since 1970, UTC. RFC 3339 in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

pub(crate) const HOUR: i64 = 3_600_000;
pub(crate) const DAY: i64 = 24 * HOUR;

impl Time {
    /// The system's time, unless `NESTS_NOW` holds an RFC 3339 time to use instead.
    pub fn now() -> Self {
        let set = std::env::var("NESTS_NOW")
            .ok()
            .and_then(|text| text.parse().ok());
        Self(set.unwrap_or_else(jiff::Timestamp::now).as_millisecond())
    }

    fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or_default()
    }

    pub(crate) fn since(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }

    pub(crate) fn date(self) -> String {
        self.timestamp().strftime("%Y-%m-%d").to_string()
    }

    pub(crate) fn from_date(date: &str) -> Option<Self> {
        format!("{}T00:00:00Z", date.trim())
            .parse()
            .ok()
            .map(|time: jiff::Timestamp| Self(time.as_millisecond()))
    }

    /// "3 hours ago".
    pub fn ago(self, now: Self) -> String {
        let (count, unit) = match now.since(self) {
            ..60_000 => return "just now".into(),
            age @ ..HOUR => (age / 60_000, "minute"),
            age if age < 2 * DAY => (age / HOUR, "hour"),
            age => (age / DAY, "day"),
        };
        format!("{} ago", crate::text::count(count as usize, unit))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().strftime("%Y-%m-%d %H:%M UTC").fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, s: S) -> Result<S::Ok, S::Error> {
        if s.is_human_readable() {
            s.collect_str(&self.timestamp())
        } else {
            s.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        if !d.is_human_readable() {
            return i64::deserialize(d).map(Self);
        }
        let time: jiff::Timestamp = String::deserialize(d)?
            .parse()
            .map_err(serde::de::Error::custom)?;
        Ok(Self(time.as_millisecond()))
    }
}
