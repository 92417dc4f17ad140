//! IBM Spectrum LSF, from its manuals.

use std::time::Duration;

use parhive_core::Result;

use crate::command_line::{self, flag};
use crate::dialect::{Dialect, is_number};
use crate::submit_options::SubmitOptions;
use crate::{AllocationRequest, ListedJob, SchedulerCli, SchedulerInfo, SchedulerState};

pub struct Lsf;

const FIELDS: &str = "jobid jobindex stat exit_reason pend_reason job_name delimiter='|'";

fn parse_row(row: &str) -> Option<ListedJob> {
    let fields = row.splitn(6, '|').map(str::trim).map(|it| if it == "-" { "" } else { it });
    let [id, index, state, exit, pending, name] = fields.collect::<Vec<_>>()[..] else {
        return None;
    };
    let phase = match state {
        "PEND" | "WAIT" | "PROV" => {
            SchedulerState::Waiting(pending.trim_end_matches([';', ' ']).into())
        }
        "PSUSP" => SchedulerState::Waiting("PSUSP, suspended while pending".into()),
        "DONE" | "EXIT" | "ZOMBI" if exit.is_empty() => SchedulerState::Ended(state.into()),
        "DONE" | "EXIT" | "ZOMBI" => SchedulerState::Ended(format!("{state}, {exit}")),
        _ => SchedulerState::Running,
    };
    let (index, name) = (index.parse().ok().filter(|&it| it > 0), name.split('[').next()?.into());
    Some(ListedJob { id: id.into(), index, name, state: phase })
}

impl Dialect for Lsf {
    fn submit_words(
        &self,
        cli: &SchedulerCli,
        order: &AllocationRequest,
        options: &SubmitOptions,
    ) -> Result<Vec<String>> {
        let (name, shape) = (&order.name, order.shape);
        let name = order.array.map_or(name.clone(), |array| match array.throttle {
            0 => format!("{name}[1-{}]", array.count),
            most => format!("{name}[1-{}]%{most}", array.count),
        });
        let span = match (shape.slots, shape.cores, shape.per_node) {
            (1, 1, _) | (2.., 1, 0) => None,
            (1, ..) => Some("span[hosts=1]".into()),
            (_, cores, 0) => Some(format!("span[block={cores}]")),
            (_, cores, slots) => Some(format!("span[ptile={}]", slots.saturating_mul(cores))),
        };
        // LSF takes only one section of each kind.
        let span = span.filter(|_| !cli.user_gives(options, "span["));
        let memory = order.memory(options).filter(|_| !cli.user_gives(options, "rusage["));
        let usual =
            || Ok([cli.filled("", self.default_template(), order)?, flag("-R", span)].concat());
        Ok([
            command_line::of(["bsub", "-J", &name, "-o", &order.log("%I"), "-rn"]),
            flag("-q", options.queue.as_ref()),
            flag("-P", options.account.as_ref()),
            flag("-W", options.minutes()),
            flag("-R", memory.map(|megabytes| format!("rusage[mem={megabytes}MB]"))),
            cli.own_resources(order)?.map_or_else(usual, Result::Ok)?,
        ]
        .concat())
    }

    fn default_template(&self) -> &'static str {
        "-n ^C^"
    }

    fn index_variable(&self) -> &'static str {
        "LSB_JOBINDEX"
    }

    fn id_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        Some(line.strip_prefix("Job <")?.split_once("> is submitted")?.0).filter(|id| is_number(id))
    }

    fn poll(&self, cli: &SchedulerCli, _: &[String]) -> Result<Vec<ListedJob>> {
        let words = command_line::of(["bjobs", "-a", "-u", cli.user, "-noheader", "-o", FIELDS]);
        Ok(cli.query(&words, &["job found"])?.lines().filter_map(parse_row).collect())
    }

    fn cancel_words(&self, _: &SchedulerCli) -> Result<Vec<String>> {
        Ok(command_line::of(["bkill"]))
    }

    fn info(&self, cli: &SchedulerCli) -> Result<SchedulerInfo> {
        let answer = cli.query(&command_line::of(["lsid"]), &[])?;
        Ok(SchedulerInfo::of(
            answer.lines().find_map(|it| it.strip_prefix("My cluster name is")).unwrap_or_default(),
        ))
    }

    /// A child of the daemon may answer queries, from a copy that is some seconds old.
    fn lag(&self) -> Duration {
        Duration::from_secs(60)
    }
}
