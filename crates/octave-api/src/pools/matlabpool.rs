//! `matlabpool`, the classic interface to `parpool`, `gcp` and `delete`.

use parhive_core::{Error, ErrorId, Result, fail};
use parhive_interp::value::{Value, choose, wrong_arguments};

use super::parpool::parpool;
use super::session::Session;
use crate::clusters::any_cluster::AnyCluster;
use crate::common::paths::existing;

const ACTIONS: [&str; 7] = [
    "open",
    "close",
    "size",
    "addattachedfiles",
    "addfiledependencies",
    "updateattachedfiles",
    "updatefiledependencies",
];

pub fn matlabpool(session: &mut Session, arguments: &[Value]) -> Result<Option<Value>> {
    let leading = usize::from(arguments.first().is_some_and(|a| matches!(a, Value::Objects(..))));
    let (cluster, rest) = arguments.split_at(leading);
    let action =
        rest.first().and_then(|word| choose(ErrorId::UnknownAction, &word.text()?, &ACTIONS).ok());
    let rest = &rest[usize::from(action.is_some())..];
    let current = session.pool_or_warn();
    match (action.unwrap_or("open"), rest, current) {
        ("open", ..) => drop(parpool(session, &[cluster, rest].concat())?),
        ("size", [], pool) => return Ok(Some(pool.map_or(0, |pool| pool.size()).into())),
        ("close", [], None) => {
            session
                .host
                .warn(Error::new(ErrorId::PoolNotOpen, "matlabpool: no pool is open to close."));
        }
        ("close", [], _) => session.close_pool(),
        ("close", [force, profile @ ..], _) if profile.len() <= 1 => {
            choose(ErrorId::UnknownOption, &force.as_text("The option")?, &["force"])?;
            for name in profile {
                AnyCluster::named(name)?;
            }
            session.close_pool();
        }
        ("close" | "size", ..) => return wrong_arguments("matlabpool"),
        (action, _, None) => {
            fail!(ErrorId::PoolNotOpen, "{action} needs a pool. Open one with matlabpool.")
        }
        (action, [files], Some(pool)) if action.starts_with("add") => {
            pool.attach(existing(action, files)?)?;
        }
        (action, [], Some(pool)) if action.starts_with("update") => {
            pool.send_attached_files(true)?
        }
        _ => return wrong_arguments("matlabpool"),
    }
    Ok(None)
}
