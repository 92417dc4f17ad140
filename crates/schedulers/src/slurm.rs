//! Slurm.

use parhive_core::Result;

use crate::dialect::{Dialect, is_number};
use crate::submit_options::SubmitOptions;
use crate::{
    AllocationRequest, ListedJob, SchedulerCli, SchedulerInfo, SchedulerState, command_line,
};

pub struct Slurm;

const ENDED: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];
/// With these reasons, a job waits until it or its partition is changed.
const PARTITION_MISMATCHES: [&str; 4] =
    ["PartitionConfig", "PartitionNodeLimit", "PartitionTimeLimit", "BadConstraints"];

fn parse_row(row: &str) -> Option<ListedJob> {
    let [id, state, reason, name] = row.trim().splitn(4, '|').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (id, index) = id.split_once('_').map_or((id, None), |(id, index)| (id, index.parse().ok()));
    let reason = if reason == "None" { "" } else { reason };
    let phase = match state {
        "PENDING" if reason == "DependencyNeverSatisfied" => {
            SchedulerState::Unstartable(reason.into())
        }
        "PENDING" if PARTITION_MISMATCHES.contains(&reason) => SchedulerState::Waiting(format!(
            "{reason}, so it cannot start in its partition as that is now"
        )),
        "PENDING" | "REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => {
            SchedulerState::Waiting(reason.into())
        }
        _ if ENDED.contains(&state) && reason.is_empty() => SchedulerState::Ended(state.into()),
        _ if ENDED.contains(&state) => SchedulerState::Ended(format!("{state}, {reason}")),
        _ => SchedulerState::Running,
    };
    Some(ListedJob { id: id.into(), index, name: name.into(), state: phase })
}

impl Dialect for Slurm {
    fn submit_words(
        &self,
        cli: &SchedulerCli,
        order: &AllocationRequest,
        options: &SubmitOptions,
    ) -> Result<Vec<String>> {
        let per_node = Some(order.shape.per_node).filter(|&it| it > 0 && it < order.shape.slots);
        let options = [
            ("job-name", Some(order.name.clone())),
            ("output", Some(order.log("%a"))),
            ("array", order.array.map(|array| array.range())),
            ("partition", options.queue.clone()),
            ("account", options.account.clone()),
            ("time", options.minutes().map(|minutes| minutes.to_string())),
            (
                "mem-per-cpu",
                order
                    .memory(options)
                    .filter(|_| !cli.user_gives(options, "--mem"))
                    .map(|it| format!("{it}M")),
            ),
            ("ntasks-per-node", per_node.map(|slots| slots.to_string())),
        ];
        let mut words = command_line::of(["sbatch", "--parsable", "--no-requeue"]);
        words
            .extend(options.into_iter().filter_map(|(name, it)| Some(format!("--{name}={}", it?))));
        let usual = || cli.filled("", self.default_template(), order);
        words.extend(cli.own_resources(order)?.map_or_else(usual, Ok)?);
        Ok(words)
    }

    fn default_template(&self) -> &'static str {
        "--ntasks=^N^ --cpus-per-task=^T^"
    }

    fn index_variable(&self) -> &'static str {
        "SLURM_ARRAY_TASK_ID"
    }

    /// `4`, or `4;cluster` where there are several.
    fn id_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.split(';').next().filter(|id| is_number(id))
    }

    /// Asks by user, since a single id that Slurm has forgotten can make the query fail.
    fn poll(&self, cli: &SchedulerCli, _: &[String]) -> Result<Vec<ListedJob>> {
        let options = ["--noheader", "--all", "--array", "--states=all", "--format=%i|%T|%r|%j"];
        let words =
            [command_line::of(["squeue", "--user", cli.user]), command_line::of(options)].concat();
        Ok(cli.query(&words, &[])?.lines().filter_map(parse_row).collect())
    }

    fn cancel_words(&self, _: &SchedulerCli) -> Result<Vec<String>> {
        Ok(command_line::of(["scancel"]))
    }

    fn info(&self, cli: &SchedulerCli) -> Result<SchedulerInfo> {
        let config = cli.query(&command_line::of(["scontrol", "show", "config"]), &[])?;
        let value = |key: &str| {
            let pairs = config.lines().filter_map(|line| line.split_once('='));
            pairs.filter(|(name, _)| name.trim() == key).map(|(_, value)| value.trim()).next()
        };
        let facts = SchedulerInfo::of(value("ClusterName").unwrap_or_default());
        // `MaxArraySize` bounds the index, counting from 0, and ours count from 1.
        let size = value("MaxArraySize").and_then(|it| it.parse::<u32>().ok());
        Ok(SchedulerInfo {
            max_array_size: size.map_or(facts.max_array_size, |it| it.max(2) - 1),
            ..facts
        })
    }

    fn accounting_record(
        &self,
        cli: &SchedulerCli,
        id: &str,
        index: Option<u32>,
    ) -> Option<String> {
        let job = index.map_or(id.into(), |index| format!("{id}_{index}"));
        let words = command_line::of([
            "sacct",
            "--noheader",
            "--allocations",
            "--parsable2",
            "--format=State",
            "--jobs",
            &job,
        ]);
        cli.query(&words, &[]).ok()?.lines().next().map(String::from)
    }
}

/// The most nodes that a list may expand to.
const MAX_NODES: usize = 1 << 20;

/// Expands a list of nodes, such as `n[1-3,7]x,login`.
pub fn hosts(list: &str) -> Option<Vec<String>> {
    let (mut all, mut stems, mut rest) = (Vec::new(), vec![String::new()], list);
    loop {
        let end = rest.find(['[', ',']).unwrap_or(rest.len());
        stems.iter_mut().for_each(|stem| *stem += &rest[..end]);
        rest = &rest[end..];
        if let Some((ranges, after)) = rest.strip_prefix('[').and_then(|it| it.split_once(']')) {
            let mut numbers = Vec::new();
            for range in ranges.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let range =
                    first.parse::<u64>().ok().filter(|_| first.len() <= 20)?..=last.parse().ok()?;
                numbers.extend(
                    range.take(MAX_NODES).map(|number| format!("{number:00$}", first.len())),
                );
                (all.len() + stems.len() * numbers.len() < MAX_NODES).then_some(())?;
            }
            let with =
                |stem: &String| numbers.iter().map(|it| format!("{stem}{it}")).collect::<Vec<_>>();
            (stems, rest) = (stems.iter().flat_map(with).collect(), after);
            continue;
        }
        all.append(&mut stems);
        if rest.is_empty() {
            return Some(all);
        }
        (stems, rest) = (vec![String::new()], rest.strip_prefix(',')?);
    }
}

/// Expands a list of core counts, such as `8(x2),4`.
pub fn counts(list: &str) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for item in list.split(',') {
        let (count, times) = item.split_once("(x").unwrap_or((item, "1)"));
        let times: u16 = times.strip_suffix(')')?.parse().ok()?;
        counts.extend(std::iter::repeat_n(count.parse::<u32>().ok()?, times.into()));
        (counts.len() < MAX_NODES).then_some(())?;
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_nodes_and_of_cores_are_spelled_out() {
        assert_eq!(
            hosts("n[08-10,3],head,r[1-2]c[1,5]").unwrap().join(" "),
            "n08 n09 n10 n3 head r1c1 r1c5 r2c1 r2c5"
        );
        assert_eq!(counts("8(x2),4"), Some(vec![8, 8, 4]));
        assert!(
            hosts("n[1-").is_none()
                && hosts("n[1-99999999999]").is_none()
                && counts("8(x").is_none()
        );
    }
}
