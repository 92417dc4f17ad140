//! Open pools, and the loops that they run.

use parhive_core::model::Activity;
use parhive_core::{ErrorId, Result, fail};
use parhive_report::records::{self, unless_empty};
use serde_json::{Value, json};

use super::Call;
use super::call::joined;
use crate::sample::{Pool, Sample};

fn seconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1e6
}

fn record(pool: &Pool, sample: &Sample) -> Value {
    let current = pool.current_loop().map(|it| {
        json!({
            "name": it.name, "iterations": it.iterations, "finished": it.finished,
            "seconds": seconds(it.microseconds), "stall": unless_empty(&it.stall),
        })
    });
    let job = pool.job.as_ref();
    json!({
        "id": pool.id, "name": pool.name, "job": job.map(|it| it.progress.id),
        "owner": job.map_or(&sample.user, |it| &it.progress.owner), "size": pool.workers.len(),
        "busy": pool.workers.iter().filter(|it| it.vitals.activity() != Activity::Idle).count(),
        "idle_seconds": job.and_then(|it| it.idle_since).map(|it| seconds(sample.status.now.saturating_sub(it))),
        "loop": current,
    })
}

pub fn list(call: &Call) -> Result<Value> {
    let sample = call.sample()?;
    let items: Value = sample.pools.iter().map(|it| record(it, &sample)).collect();
    Ok(json!({"total": sample.pools.len(), "items": items}))
}

pub fn one(call: &Call) -> Result<Value> {
    let (sample, id) = (call.sample()?, call.number::<u64>("pool")?.unwrap_or_default());
    let Some(pool) = sample.pools.iter().find(|it| it.id == id) else {
        fail!(
            ErrorId::PoolNotFound,
            "no pool {id} is open; it may have closed. List the pools again."
        );
    };
    Ok(joined(
        record(pool, &sample),
        json!({"workers": call.page(pool.workers.iter(), records::worker)?}),
    ))
}
