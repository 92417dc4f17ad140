//! One API request from an authenticated caller, with helpers to read its parameters.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use parhive_config::profiles::same_name;
use parhive_core::{Error, ErrorId, Result, fail, units};
use parhive_protocol::cluster::{Request, Target};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::page::Page;
use crate::monitor::ClusterMonitor;
use crate::sample::ClusterSample;
use crate::state::{Principal, ServerState};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

pub struct ApiCall {
    pub server: Arc<ServerState>,
    pub principal: Principal,
    /// The parameters of the path and of the query, by name.
    pub parameters: BTreeMap<String, String>,
    pub body: Value,
}

impl ApiCall {
    pub fn is_owner(&self) -> bool {
        matches!(self.principal, Principal::Owner)
    }

    pub fn require_owner(&self, what: &str) -> Result<()> {
        if !self.is_owner() {
            fail!(
                ErrorId::AdminForbidden,
                "{what} are only for the user who runs this Admin Center. Run your own: parhive admin"
            );
        }
        Ok(())
    }

    pub fn profile(&self) -> &str {
        self.parameter("cluster").unwrap_or(&self.server.config.cluster)
    }

    pub fn monitor(&self) -> Result<Arc<ClusterMonitor>> {
        match &self.principal {
            Principal::Guest(monitor) if same_name(self.profile(), &monitor.profile) => {
                Ok(monitor.clone())
            }
            _ => self
                .require_owner("other clusters")
                .and_then(|()| self.server.owner_monitor(self.profile())),
        }
    }

    pub fn sample(&self) -> Result<Arc<ClusterSample>> {
        self.monitor()?.sample()
    }

    pub fn send(&self, request: Request) -> Result<()> {
        self.monitor()?.change(|cluster| cluster.send(request))
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let wrong = |_| {
            Error::new(
                ErrorId::InvalidValue,
                format!("the {name} must be a whole number. See /openapi.yaml."),
            )
        };
        self.parameter(name).map(|text| text.parse().map_err(wrong)).transpose()
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(given) = self.parameter(name) else { return Ok(None) };
        match choices.iter().find(|choice| same_name(choice.0, given)) {
            Some(chosen) => Ok(Some(chosen.1)),
            None => fail!(
                ErrorId::InvalidValue,
                "the {name} must be one of {}.",
                units::quoted_list(choices.iter().map(|choice| choice.0))
            ),
        }
    }

    pub fn target(&self) -> Result<Target> {
        Ok(Target { job: self.number("job")?.unwrap_or_default(), task: self.number("task")? })
    }

    /// Parses the body, which must have exactly the fields `names`. `wrong_type` is the message for a
    /// value that does not fit `T`.
    pub fn body<T: DeserializeOwned>(&self, names: &[&str], wrong_type: &str) -> Result<T> {
        let has_names = |body: &serde_json::Map<_, _>| {
            body.len() == names.len() && names.iter().all(|name| body.contains_key(*name))
        };
        if !self.body.as_object().is_some_and(has_names) {
            fail!(
                ErrorId::Usage,
                "the body must be an object with {}. See /openapi.yaml.",
                units::quoted_list(names)
            );
        }
        T::deserialize(&self.body).map_err(|_| Error::new(ErrorId::InvalidValue, wrong_type))
    }

    /// Whether `texts` contains every word of the `search` option, in any letter case.
    pub fn matches_search(&self, texts: impl FnOnce() -> String) -> bool {
        self.parameter("search").is_none_or(|search| {
            let texts = texts().to_lowercase();
            search.to_lowercase().split_whitespace().all(|word| texts.contains(word))
        })
    }

    /// The items that `offset` and `limit` select, and the number of all items.
    pub fn paginate<T>(&self, items: impl Iterator<Item = T>) -> Result<(Vec<T>, usize)> {
        let (offset, limit) =
            (self.number("offset")?.unwrap_or(0), self.number("limit")?.unwrap_or(DEFAULT_LIMIT));
        if limit > MAX_LIMIT {
            fail!(
                ErrorId::InvalidValue,
                "the limit can be at most {MAX_LIMIT}. Ask again with an offset for more."
            );
        }
        let mut total = 0;
        let wanted =
            |(place, item): (usize, T)| (place.checked_sub(offset)? < limit).then_some(item);
        Ok((items.inspect(|_| total += 1).enumerate().filter_map(wanted).collect(), total))
    }

    pub fn page<T, R>(
        &self,
        items: impl Iterator<Item = T>,
        record: impl Fn(T) -> R,
    ) -> Result<Page<R>> {
        let (items, total) = self.paginate(items)?;
        Ok(Page { total, items: items.into_iter().map(record).collect() })
    }
}
