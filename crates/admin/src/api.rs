//! The operations of `/api/v1`, which `web/openapi.yaml` describes.

mod call;
mod cluster;
mod jobs;
pub mod metrics;
mod nodes;
mod pools;
mod profiles;
mod tasks;

pub use call::Call;
use parhive_core::Result;
use parhive_protocol::cluster::Request;
use serde_json::Value;

pub const DESCRIPTION: &str = include_str!("../../../web/openapi.yaml");

pub struct Operation {
    pub method: &'static str,
    pub path: &'static str,
    /// What its query may have, besides `cluster`.
    pub options: &'static [&'static str],
    /// Null stands for no content.
    pub run: fn(&Call) -> Result<Value>,
}

const fn read(
    path: &'static str,
    options: &'static [&'static str],
    run: fn(&Call) -> Result<Value>,
) -> Operation {
    Operation { method: "GET", path, options, run }
}

const fn act(
    method: &'static str,
    path: &'static str,
    run: fn(&Call) -> Result<Value>,
) -> Operation {
    Operation { method, path, options: &[], run }
}

pub static OPERATIONS: [Operation; 37] = [
    read("/session", &[], cluster::session),
    read("/cluster", &[], cluster::overview),
    act("POST", "/cluster/pause", |call| call.tell(Request::Pause(true))),
    act("POST", "/cluster/resume", |call| call.tell(Request::Pause(false))),
    act("POST", "/cluster/invitations", cluster::invite_node),
    read("/nodes", &["search", "offset", "limit"], nodes::list),
    read("/nodes/{node}", &[], nodes::one),
    act("DELETE", "/nodes/{node}", nodes::stop),
    act("POST", "/nodes/{node}/drain", |call| nodes::rest(call, true)),
    act("POST", "/nodes/{node}/resume", |call| nodes::rest(call, false)),
    act("PUT", "/nodes/{node}/workers", nodes::resize),
    act("DELETE", "/nodes/{node}/workers/{worker}", nodes::stop_worker),
    read("/workers", &["node", "job", "offset", "limit"], nodes::workers),
    read("/jobs", &["state", "owner", "search", "offset", "limit"], jobs::list),
    read("/jobs/{job}", &[], jobs::one),
    act("DELETE", "/jobs/{job}", |call| call.tell(Request::Delete(call.target()?))),
    act("POST", "/jobs/{job}/cancel", jobs::cancel),
    act("POST", "/jobs/{job}/promote", |call| call.tell(Request::Promote(call.target()?.job))),
    act("POST", "/jobs/{job}/demote", |call| call.tell(Request::Demote(call.target()?.job))),
    act("POST", "/jobs/{job}/retry", jobs::retry),
    read("/jobs/{job}/log", &[], jobs::log),
    read("/jobs/{job}/timeline", &[], jobs::timeline),
    read("/jobs/{job}/tasks", &["state", "offset", "limit"], tasks::list),
    read("/jobs/{job}/tasks/{task}", &[], tasks::one),
    read("/jobs/{job}/tasks/{task}/output", &["cursor"], tasks::output),
    act("POST", "/jobs/{job}/tasks/{task}/cancel", jobs::cancel),
    read("/pools", &[], pools::list),
    read("/pools/{pool}", &["offset", "limit"], pools::one),
    read("/tests", &[], cluster::tests),
    act("POST", "/tests", cluster::start_tests),
    read("/profiles", &[], profiles::list),
    act("POST", "/profiles", profiles::create),
    read("/profiles/{profile}", &[], profiles::one),
    act("PUT", "/profiles/{profile}", profiles::replace),
    act("DELETE", "/profiles/{profile}", profiles::delete),
    act("POST", "/profiles/{profile}/default", profiles::make_default),
    read("/profiles/{profile}/export", &[], profiles::export),
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The browser's tests hold each answer against its schema.
    #[test]
    fn the_description_has_just_these_operations_and_options() {
        let (mut path, mut described) = ("", Vec::<(String, &str, BTreeSet<&str>)>::new());
        for line in DESCRIPTION.lines().take_while(|line| *line != "components:") {
            if let Some(name) = line.strip_prefix("  /") {
                path = name.trim_end_matches(':');
            } else if ["    get:", "    post:", "    put:", "    delete:"].contains(&line) {
                described.push((
                    line.trim_matches([' ', ':']).to_uppercase(),
                    path,
                    BTreeSet::new(),
                ));
            } else if let Some(names) = line.strip_prefix("      parameters: ") {
                let names = names
                    .split("parameters/")
                    .skip(1)
                    .filter_map(|it| it.split(['\'', '-']).next());
                described.last_mut().unwrap().2.extend(names);
            }
        }
        let described = described.into_iter().filter_map(|(method, path, options)| {
            Some((method, path.strip_prefix("api/v1")?, options))
        });
        let served = OPERATIONS
            .iter()
            .map(|it| (it.method.into(), it.path, it.options.iter().copied().collect()));
        assert_eq!(described.collect::<BTreeSet<_>>(), served.collect());
    }
}
