//! One request, from a visitor who has been admitted.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use parhive_config::profiles::same_name;
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_protocol::cluster::{Request, Target};
use serde_json::{Value, json};

use crate::center::{Center, Visitor};
use crate::sample::Sample;
use crate::watch::Watch;

const USUAL_PAGE: usize = 50;
const LARGEST_PAGE: usize = 1000;

pub struct Call {
    pub center: Arc<Center>,
    pub visitor: Visitor,
    /// The parts of its path, and its options.
    pub words: BTreeMap<String, String>,
    pub body: Value,
}

/// The first record, with the fields of the second.
pub fn joined(mut record: Value, more: Value) -> Value {
    if let (Value::Object(record), Value::Object(more)) = (&mut record, more) {
        record.extend(more);
    }
    record
}

impl Call {
    pub fn is_owners(&self) -> bool {
        matches!(self.visitor, Visitor::Owner)
    }

    pub fn require_owner(&self, what: &str) -> Result<()> {
        if !self.is_owners() {
            fail!(
                ErrorId::AdminForbidden,
                "{what} are only for the user who runs this Admin Center. Run your own: parhive admin"
            );
        }
        Ok(())
    }

    pub fn profile(&self) -> &str {
        self.word("cluster").unwrap_or(&self.center.config.cluster)
    }

    pub fn watch(&self) -> Result<Arc<Watch>> {
        match &self.visitor {
            Visitor::Guest(watch) if same_name(self.profile(), &watch.profile) => Ok(watch.clone()),
            _ => self
                .require_owner("other clusters")
                .and_then(|()| self.center.own_watch(self.profile())),
        }
    }

    pub fn sample(&self) -> Result<Arc<Sample>> {
        self.watch()?.sample()
    }

    pub fn tell(&self, request: Request) -> Result<Value> {
        self.watch()?.change(|cluster| cluster.tell(request)).map(|()| Value::Null)
    }

    pub fn word(&self, name: &str) -> Option<&str> {
        self.words.get(name).map(String::as_str).filter(|it| !it.is_empty())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let wrong = |_| {
            Error::new(
                ErrorId::InvalidValue,
                format!("the {name} must be a whole number. See /openapi.yaml."),
            )
        };
        self.word(name).map(|it| it.parse().map_err(wrong)).transpose()
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(given) = self.word(name) else { return Ok(None) };
        match choices.iter().find(|it| same_name(it.0, given)) {
            Some(chosen) => Ok(Some(chosen.1)),
            None => fail!(
                ErrorId::InvalidValue,
                "the {name} must be one of {}.",
                units::quoted_list(choices.iter().map(|it| it.0))
            ),
        }
    }

    pub fn target(&self) -> Result<Target> {
        Ok(Target { job: self.number("job")?.unwrap_or_default(), task: self.number("task")? })
    }

    /// The body must have just these fields.
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Result<[&Value; N]> {
        let is_whole = |body: &serde_json::Map<_, _>| {
            body.len() == N && names.iter().all(|it| body.contains_key(*it))
        };
        if !self.body.as_object().is_some_and(is_whole) {
            fail!(
                ErrorId::Usage,
                "the body must be an object with {}. See /openapi.yaml.",
                units::quoted_list(names)
            );
        }
        Ok(names.map(|name| &self.body[name]))
    }

    /// Whether the texts hold each word of the `search`, in any letter case.
    pub fn finds(&self, texts: impl FnOnce() -> String) -> bool {
        self.word("search").is_none_or(|search| {
            let texts = texts().to_lowercase();
            search.to_lowercase().split_whitespace().all(|word| texts.contains(word))
        })
    }

    /// The items between `offset` and `limit`, and how many there are in all.
    pub fn window<T>(&self, items: impl Iterator<Item = T>) -> Result<(Vec<T>, usize)> {
        let (offset, limit) =
            (self.number("offset")?.unwrap_or(0), self.number("limit")?.unwrap_or(USUAL_PAGE));
        if limit > LARGEST_PAGE {
            fail!(
                ErrorId::InvalidValue,
                "the limit can be at most {LARGEST_PAGE}. Ask again with an offset for more."
            );
        }
        let mut total = 0;
        let wanted =
            |(place, item): (usize, T)| (place.checked_sub(offset)? < limit).then_some(item);
        Ok((items.inspect(|_| total += 1).enumerate().filter_map(wanted).collect(), total))
    }

    pub fn page<T>(
        &self,
        items: impl Iterator<Item = T>,
        record: impl Fn(T) -> Value,
    ) -> Result<Value> {
        let (items, total) = self.window(items)?;
        Ok(json!({"total": total, "items": items.into_iter().map(record).collect::<Value>()}))
    }
}
