//! PBS Pro with OpenPBS, and TORQUE, from their manuals. They differ in arrays and resources.

use std::collections::BTreeMap;

use parhive_core::Result;

use crate::command_line::{self, flag};
use crate::dialect::{Dialect, is_number};
use crate::submit_options::SubmitOptions;
use crate::{AllocationRequest, ListedJob, SchedulerCli, SchedulerInfo, SchedulerState};

#[derive(Clone, Copy, PartialEq)]
pub enum Pbs {
    Pro,
    Torque,
}

const GONE: [&str; 2] = ["Unknown Job Id", "Job has finished"];

pub fn is_pro(cli: &SchedulerCli) -> bool {
    cli.run(&command_line::of(["qstat", "--version"]), &[])
        .is_ok_and(|it| it.stdout.contains("pbs_version"))
}

/// Parses records that begin with `heading` and have lines of `name = value`. A line that starts
/// with a tab continues the last.
fn records(text: &str, heading: &str) -> Vec<(String, BTreeMap<String, String>)> {
    let mut records = Vec::<(String, BTreeMap<_, _>)>::new();
    for line in text.replace("\n\t", "").lines() {
        match (line.strip_prefix(heading), line.split_once(" = "), records.last_mut()) {
            (Some(id), ..) => records.push((id.trim().into(), BTreeMap::new())),
            (_, Some((name, value)), Some((_, fields))) => {
                fields.insert(name.trim().to_lowercase(), value.trim().into());
            }
            _ => {}
        }
    }
    records
}

/// Splits `189[3].server` into its array's id, `189[].server`, and its index.
fn split_id(id: &str) -> (String, Option<u32>) {
    match id.split_once('[').and_then(|(number, rest)| Some((number, rest.split_once(']')?))) {
        Some((number, (index, server))) => (format!("{number}[]{server}"), index.parse().ok()),
        None => (id.into(), None),
    }
}

impl Pbs {
    fn parse_job(self, id: &str, fields: &BTreeMap<String, String>) -> ListedJob {
        let field = |name: &str| fields.get(name).map_or("", String::as_str);
        let comment = field("comment");
        let ending = || {
            let status = field("exit_status");
            let meaning = match (self, status) {
                (Self::Pro, "-29") | (Self::Torque, "-11") => " (over its wall time)",
                _ => "",
            };
            let status = (!status.is_empty()).then(|| format!("exit status {status}{meaning}"));
            status
                .into_iter()
                .chain((!comment.is_empty()).then(|| comment.into()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let phase = match field("job_state") {
            // PBS holds a job that it has tried to start too often.
            "H" if comment.contains("too many failed attempts") => {
                SchedulerState::Unstartable(comment.into())
            }
            "H" if comment.is_empty() => SchedulerState::Waiting("it is held".into()),
            "Q" | "H" | "W" | "T" => SchedulerState::Waiting(comment.into()),
            "F" | "X" | "C" => SchedulerState::Ended(ending()),
            _ => SchedulerState::Running,
        };
        let (id, index) = split_id(id);
        ListedJob { id, index, name: field("job_name").into(), state: phase }
    }

    fn usual_resources(
        self,
        cli: &SchedulerCli,
        order: &AllocationRequest,
        options: &SubmitOptions,
    ) -> Result<Vec<String>> {
        let (shape, memory) = (order.shape, order.memory(options));
        // A cap is kept by asking for whole chunks, each on a node of its own.
        let chunk = if shape.per_node == 0 { 1 } else { shape.per_node.min(shape.slots) };
        let (chunks, cores) = (shape.slots.div_ceil(chunk), shape.cores.saturating_mul(chunk));
        let is_capped = shape.per_node > 0 && chunks > 1;
        Ok(match self {
            _ if cli.user_gives(options, "select=") || cli.user_gives(options, "nodes=") => {
                Vec::new()
            }
            Self::Pro => {
                let memory = memory
                    .map(|megabytes| format!(":mem={}mb", megabytes.saturating_mul(cores.into())));
                let select = format!("select={chunks}:ncpus={cores}{}", memory.unwrap_or_default());
                [
                    command_line::of(["-l", &select]),
                    flag("-l", is_capped.then_some("place=scatter")),
                ]
                .concat()
            }
            Self::Torque => command_line::of(["-l", &format!("nodes={chunks}:ppn={cores}")]),
        })
    }
}

impl Dialect for Pbs {
    fn submit_words(
        &self,
        cli: &SchedulerCli,
        order: &AllocationRequest,
        options: &SubmitOptions,
    ) -> Result<Vec<String>> {
        let range = order.array.map(|array| array.range());
        let own = match self {
            // Its arrays must be rerunnable. A second run of an element does nothing.
            Self::Pro if range.is_some() => {
                [flag("-J", range), command_line::of(["-o", &order.log("^array_index^")])].concat()
            }
            Self::Pro => command_line::of(["-r", "n", "-o", &order.log("")]),
            // TORQUE itself adds the index to the name of the log.
            Self::Torque => [
                flag("-t", range),
                command_line::of(["-r", "n", "-o", &order.log("all")]),
                flag("-l", order.memory(options).map(|megabytes| format!("pmem={megabytes}mb"))),
            ]
            .concat(),
        };
        let usual = || self.usual_resources(cli, order, options);
        Ok([
            command_line::of(["qsub", "-N", &order.name, "-S", "/bin/bash", "-V", "-j", "oe"]),
            own,
            flag("-q", options.queue.as_ref()),
            flag("-A", options.account.as_ref()),
            flag("-l", options.clock().map(|time| format!("walltime={time}"))),
            cli.own_resources(order)?.map_or_else(usual, Ok)?,
        ]
        .concat())
    }

    fn default_template(&self) -> &'static str {
        match self {
            Self::Pro => "-l select=^N^:ncpus=^T^",
            Self::Torque => "-l nodes=^N^:ppn=^T^",
        }
    }

    fn index_variable(&self) -> &'static str {
        match self {
            Self::Pro => "PBS_ARRAY_INDEX",
            Self::Torque => "PBS_ARRAYID",
        }
    }

    fn id_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        (line.split(['.', '[']).next().is_some_and(is_number) && !line.contains(' '))
            .then_some(line)
    }

    fn poll(&self, cli: &SchedulerCli, ids: &[String]) -> Result<Vec<ListedJob>> {
        // With no id, it would list everybody's jobs.
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let ask = |options: Vec<String>| cli.query(&[&options, ids].concat(), &GONE);
        let current = || ask(command_line::of(["qstat", "-f", "-t"]));
        let listing = match self {
            Self::Pro => match ask(command_line::of(["qstat", "-f", "-t", "-x"])) {
                Err(error) if error.message.contains("job history") => current(),
                listing => listing,
            },
            Self::Torque => current(),
        };
        let all: Vec<_> =
            records(&listing?, "Job Id:").iter().map(|(id, it)| self.parse_job(id, it)).collect();
        // A waiting element of an array may have no reason of its own, and then takes the array's.
        let reasons: BTreeMap<_, _> = all
            .iter()
            .filter(|it| it.index.is_none())
            .map(|it| (it.id.clone(), it.state.clone()))
            .collect();
        let explained = |it: ListedJob| match (&it.state, reasons.get(&it.id)) {
            (SchedulerState::Waiting(own), Some(phase @ SchedulerState::Waiting(_)))
                if own.is_empty() =>
            {
                ListedJob { state: phase.clone(), ..it }
            }
            _ => it,
        };
        Ok(all.into_iter().map(explained).collect())
    }

    fn find(&self, cli: &SchedulerCli, name: &str) -> Result<Option<String>> {
        let ids = cli.query(&command_line::of(["qselect", "-u", cli.user, "-N", name]), &[])?;
        Ok(ids.lines().find_map(|line| self.id_in(line.trim())).map(|id| split_id(id).0))
    }

    fn cancel_words(&self, _: &SchedulerCli) -> Result<Vec<String>> {
        Ok(command_line::of(["qdel"]))
    }

    fn info(&self, cli: &SchedulerCli) -> Result<SchedulerInfo> {
        let server =
            records(&cli.query(&command_line::of(["qstat", "-B", "-f"]), &[])?, "Server:").pop();
        let (name, fields) = server.unwrap_or_default();
        let size = ["max_array_size", "max_job_array_size"]
            .iter()
            .find_map(|it| fields.get(*it)?.parse().ok());
        let facts = SchedulerInfo::of(&name);
        Ok(SchedulerInfo { max_array_size: size.unwrap_or(facts.max_array_size), ..facts })
    }
}
