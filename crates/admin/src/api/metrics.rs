//! `/metrics`, in version 0.0.4 of Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parhive_core::model::State;
use parhive_core::{Context, ErrorId, Result, lock};
use parhive_report::records::NODE_STATES;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeGaugeValue, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::ApiCall;
use crate::sample::{ClusterSample, is_busy};

/// The figures of one scrape.
struct Scrape {
    /// `None` while the cluster does not answer.
    sample: Option<Arc<ClusterSample>>,
    finished_tasks: u64,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrape").finish_non_exhaustive()
    }
}

fn gauge(encoder: &mut DescriptorEncoder, name: &str, help: &str, value: u64) -> fmt::Result {
    encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
}

fn gauges_by<'a>(
    encoder: &mut DescriptorEncoder,
    label: &str,
    name: &str,
    help: &str,
    values: impl IntoIterator<Item = (&'a str, impl EncodeGaugeValue)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    for (key, value) in values {
        family.encode_family(&[(label, key)])?.encode_gauge(&value)?;
    }
    Ok(())
}

fn encode_sample(encoder: &mut DescriptorEncoder, sample: &ClusterSample) -> fmt::Result {
    let (status, usage) = (&sample.status, sample.usage());
    let mut nodes = BTreeMap::from(NODE_STATES.map(|state| (state, 0)));
    status.nodes.iter().for_each(|node| *nodes.entry(node.state()).or_default() += 1);
    nodes.insert("lost", status.lost_nodes.len());
    gauges_by(encoder, "state", "nodes", "Nodes.", nodes)?;

    let busy = sample.workers.iter().filter(|worker| is_busy(worker)).count();
    let workers = [("busy", busy), ("idle", sample.workers.len() - busy)];
    gauges_by(encoder, "state", "workers", "Workers.", workers)?;

    let states = [State::Pending, State::Queued, State::Running, State::Finished, State::Failed];
    let jobs = states.map(|state| (state.name(), sample.count_jobs(state)));
    gauges_by(encoder, "state", "jobs", "Stored jobs.", jobs)?;

    let (waiting, problems) = (sample.waiting_tasks(), sample.problems.len() as u64);
    gauge(encoder, "waiting_tasks", "Tasks of submitted jobs that have yet to start.", waiting)?;
    gauge(encoder, "queue_paused", "Whether the queue is paused.", status.is_paused.into())?;
    gauge(encoder, "problems", "Problems that the Cluster view lists.", problems)?;

    let cores = usage.iter().map(|(&node, &(percent, _))| (node, percent as f64 / 100.0));
    gauges_by(encoder, "node", "node_used_cores", "Cores that a node's workers use.", cores)?;
    let memory = usage.iter().map(|(&node, &(_, bytes))| (node, bytes));
    gauges_by(
        encoder,
        "node",
        "node_used_memory_bytes",
        "Memory that a node's workers use.",
        memory,
    )
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        gauge(&mut encoder, "up", "Whether the cluster answers.", self.sample.is_some().into())?;
        // In this format a counter's TYPE line has `_total` too. `encode_counter` follows OpenMetrics,
        // and would add that suffix to the value's line a second time.
        let help = "Tasks that have ended while the Admin Center watched.";
        encoder
            .encode_descriptor("finished_tasks_total", help, None, MetricType::Counter)?
            .encode_gauge(&self.finished_tasks)?;
        self.sample.as_ref().map_or(Ok(()), |sample| encode_sample(&mut encoder, sample))
    }
}

pub fn text(call: &ApiCall) -> Result<String> {
    let monitor = call.monitor()?;
    let sample = match monitor.sample() {
        Err(error) if error.is(ErrorId::ManagerForbidden) => return Err(error),
        sample => sample.ok(),
    };
    let finished_tasks = lock(&monitor.history).finished_tasks();
    let (mut registry, mut output) = (Registry::with_prefix("parhive"), String::new());
    registry.register_collector(Box::new(Scrape { sample, finished_tasks }));
    let encoded = text::encode_registry(&mut output, &registry);
    encoded.context(ErrorId::System, "the metrics cannot be written", "Please report this.")?;
    Ok(output)
}
