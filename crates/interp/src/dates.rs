//! Converts times to dates, as text or as Octave's date numbers.

use parhive_core::model::Time;

/// Date and time in this machine's time zone; empty for time 0, which means "not yet".
pub fn local_time(time: Time) -> String {
    let stamp = jiff::Timestamp::from_microsecond(time as i64).ok().filter(|_| time != 0);
    let zoned = stamp.map(|stamp| stamp.to_zoned(jiff::tz::TimeZone::system()));
    zoned.map(|it| it.strftime("%Y-%m-%d %H:%M:%S").to_string()).unwrap_or_default()
}

/// Like Octave's `datenum`: days since the year 0, in this machine's time zone.
pub fn date_number(time: Time) -> Option<f64> {
    const DAYS_BEFORE_1970: f64 = 719_529.0;
    let stamp = jiff::Timestamp::from_microsecond(time as i64).ok().filter(|_| time != 0)?;
    let offset = jiff::tz::TimeZone::system().to_offset(stamp).seconds();
    Some(DAYS_BEFORE_1970 + (time as f64 / 1e6 + f64::from(offset)) / 86_400.0)
}

/// RFC 3339, in UTC.
pub fn rfc3339(time: Time) -> Option<String> {
    jiff::Timestamp::from_microsecond(time as i64)
        .ok()
        .filter(|_| time != 0)
        .map(|it| it.to_string())
}
