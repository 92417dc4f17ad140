//! Durations, sizes and lists as messages spell them.

use std::fmt::Display;
use std::time::Duration;

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// Like [`duration`], but a short time is exact, as the user gave it.
pub fn time_limit(limit: Duration) -> String {
    match limit.as_secs() {
        ..60 => format!("{} s", limit.as_secs_f64()),
        _ => duration(limit),
    }
}

/// As [`duration`], with three digits of what is under a minute.
pub fn brief(time: Duration) -> String {
    let (figure, unit) = match time.as_secs_f64() {
        seconds @ ..1e-3 => (seconds * 1e6, "us"),
        seconds @ ..1.0 => (seconds * 1e3, "ms"),
        seconds @ ..60.0 => (seconds, "s"),
        _ => return duration(time),
    };
    format!("{figure:.*} {unit}", usize::from(figure < 100.0))
}

/// `4G`, `1.5 GB`, `512MiB` or a number of bytes. As in batch schedulers, units go by 1024.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let figure = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &text[figure.len()..];
    let unit = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|it| *it == unit)?;
    let bytes = figure.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32);
    (0.0..1e18).contains(&bytes).then_some(bytes as u64)
}

pub fn size(bytes: u64) -> String {
    const MEGABYTE: f64 = (1 << 20) as f64;
    match bytes as f64 / MEGABYTE {
        megabytes if bytes > 0 && megabytes < 1.0 => format!("{} KB", bytes.div_ceil(1024)),
        megabytes if megabytes < 1024.0 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1024.0),
    }
}

/// `1 task`, `2 tasks`
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The first few, and how many more there are.
pub fn some_of(mut items: impl Iterator<Item = impl Display>, between: &str) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(between),
        more => format!("{}{between}and {more} more", shown.join(between)),
    }
}

/// `'a', 'b', 'c'`
pub fn quoted_list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("'{item}'")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_their_two_largest_units() {
        let spelled = [59, 60, 7560].map(|seconds| duration(Duration::from_secs(seconds)));
        assert_eq!(spelled, ["59 s", "1 min 0 s", "2 h 6 min"]);
    }

    #[test]
    fn a_size_is_read_however_it_is_spelled() {
        for text in ["4G", "4 GB", " 4gib ", "4096M", "4294967296", "4.0 g", "4.294967296e9"] {
            assert_eq!(parse_size(text), Some(4 << 30), "{text}");
        }
        for text in ["", "G", "-1G", "4 GBs", "4,5G", "4X", "1e30", "NaN", "4é"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_switch_to_gigabytes() {
        assert_eq!([size(80), size(200 << 20), size(3 << 29)], ["1 KB", "200 MB", "1.5 GB"]);
    }
}
