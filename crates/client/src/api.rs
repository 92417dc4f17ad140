//! The public functions and classes. Each `.m` file of the package passes its arguments to [`call`].

mod cluster;
mod matlabpool;
mod object;
mod pool;
mod value;
mod worker;

use parhive_core::{Result, fail};

pub use cluster::LocalCluster;
pub use object::{Class, Object, Record, class_named};
pub use value::{Value, choose};

use crate::machine;
use crate::session::Session;

pub fn call(session: &mut Session, function: &str, arguments: &[Value]) -> Result<Option<Value>> {
    Ok(match (function, arguments) {
        ("parcluster", []) => Some(LocalCluster::for_profile("local")?.into()),
        ("parcluster", [profile]) => {
            Some(LocalCluster::for_profile(&profile.as_text("The profile")?)?.into())
        }
        ("parpool", _) => Some(pool::parpool(session, arguments)?),
        ("gcp", _) => Some(pool::gcp(session, arguments)?),
        ("matlabpool", _) => matlabpool::matlabpool(session, arguments)?,
        ("getCurrentTask", []) => Some(worker::current_task(session)),
        ("getCurrentWorker", []) => Some(worker::current_worker(session)),
        ("feature", [name]) => {
            choose("feature", &name.as_text("The feature")?, &["numcores"])?;
            Some(machine::cores().into())
        }
        ("settings", []) => Some(session.settings()?.all()?),
        ("settings", [name]) => Some(session.settings()?.get(&name.as_text("The setting")?)?),
        ("settings", _) => {
            for (name, value) in value::pairs(arguments)? {
                session.settings()?.set(&name, value)?;
            }
            None
        }
        (_, [Value::Objects(class, objects), rest @ ..]) => {
            return object::call_method(class, objects, function, rest);
        }
        _ => return wrong_arguments(function),
    })
}

fn wrong_arguments<T>(function: &str) -> Result<T> {
    fail!("usage", "{function} cannot take these arguments. See 'help {function}'.")
}
