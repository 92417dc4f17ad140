//! The state that a loop's committed chunks have changed. Every chunk starts from the state that the
//! loop began with, so it is right unless it has read something that an earlier chunk changed.

use std::collections::{BTreeMap, BTreeSet};

/// A chunk's read of state that it had not set itself.
pub struct Read<'a> {
    pub key: &'a str,
    /// The field that was read. If empty, all fields were read but those in `except`.
    pub field: &'a str,
    pub except: &'a [String],
}

#[derive(Default)]
pub struct ChangeSet {
    /// The changed fields of each piece of state. The empty name stands for the whole.
    changed: BTreeMap<String, BTreeSet<String>>,
}

impl ChangeSet {
    pub fn note_change(&mut self, key: &str, field: &str) {
        self.changed.entry(key.into()).or_default().insert(field.into());
    }

    /// The first changed field that `read` covers, if any.
    pub fn conflict(&self, read: &Read) -> Option<&str> {
        let is_read = |field: &&String| match read.field {
            "" => !read.except.contains(field),
            only => field.is_empty() || *field == only,
        };
        self.changed.get(read.key)?.iter().find(is_read).map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_conflicts_only_with_the_fields_that_it_covers() {
        let mut change_set = ChangeSet::default();
        change_set.note_change("options", "current");
        change_set.note_change("total", "");
        let conflict = |key, field, except| change_set.conflict(&Read { key, field, except });
        let current = ["current".to_string()];
        assert_eq!(conflict("options", "", &[]), Some("current"));
        assert_eq!(conflict("options", "current", &[]), Some("current"));
        assert_eq!(conflict("options", "gain", &[]), None);
        assert_eq!(conflict("options", "", &current), None);
        assert_eq!(conflict("total", "sum", &[]), Some(""));
        assert_eq!(conflict("other", "", &[]), None);
    }
}
