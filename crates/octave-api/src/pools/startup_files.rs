//! Has a new pool's workers run the user's startup files. `worker/startup_files.cc` runs them.

use std::path::Path;
use std::sync::Arc;

use parhive_core::model::State;
use parhive_core::{Error, Result};
use parhive_interp::interpreter::{error_location, octave};
use parhive_interp::value::Value;
use parhive_pool::{Pool, PoolKind};

use crate::futures::parfeval;

pub const NAMES: [&str; 4] = ["jobStartup", "taskStartup", "poolStartup", "taskFinish"];

/// Whether a worker may find any of the files. A pool without them must start no slower.
fn may_have_any(pool: &Pool) -> Result<bool> {
    let (host, options, files) =
        (octave()?.host, pool.options(), NAMES.map(|name| format!("{name}.m")));
    let holds_one =
        |path: &Path| files.iter().any(|it| path.ends_with(it) || path.join(it).exists());
    let mut named = options.attached_files.iter().chain(&options.additional_paths);
    // Only the nodes know what is in their own folders.
    let has_unknown = pool.kind == PoolKind::Cluster && !options.additional_paths.is_empty();
    if has_unknown || named.any(|path| holds_one(path)) {
        return Ok(true);
    }
    let found = host.invoke_builtin(&"file_in_loadpath".into(), &[Value::texts(&files)], 1)?;
    Ok(options.follows_client_path && !host.inspect(&found.item(0))?.is_empty())
}

/// They run as a call of `parfevalOnAll`, so a worker that replaces a dead one runs them too.
pub fn run(pool: &Arc<Pool>) -> Result<()> {
    if !may_have_any(pool)? {
        return Ok(());
    }
    pool.environment(NAMES.map(Vec::from).into())?;
    let future = parfeval::text_on_all(pool, "@() __parhive__ ('runStartupFiles')")?;
    future.wait(State::Finished, None)?;
    let Some(failure) = future.progress().error.clone() else { return Ok(()) };
    let place = error_location(&failure);
    let message =
        format!("the pool has closed, since a startup file failed{place}: {}", failure.error);
    Err(Error { message, ..failure.error })
}
