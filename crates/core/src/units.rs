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

pub fn size(bytes: u64) -> String {
    const MEGABYTE: f64 = (1 << 20) as f64;
    match bytes as f64 / MEGABYTE {
        megabytes if megabytes < 1024.0 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1024.0),
    }
}

/// `1 task`, `2 tasks`
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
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
    fn sizes_switch_to_gigabytes() {
        assert_eq!([size(200 << 20), size(3 << 29)], ["200 MB", "1.5 GB"]);
    }
}
