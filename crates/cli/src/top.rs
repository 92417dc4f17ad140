//! `parhive top` and `parhive stack`: what every worker is doing now.

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use parhive_config::profiles::Profiles;
use parhive_core::model::{Activity, WorkerSample};
use parhive_core::{ErrorId, Result, fail, units};
use parhive_jobs::Cluster;
use parhive_protocol::cluster::{Request, Target};
use parhive_report::records::WorkerJson;
use parhive_report::tables;
use parhive_report::workers::WorkerSnapshot;

use crate::selection::{ClusterArgs, parse_target};
use crate::terminal::{self, Terminal};

const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Scope {
    /// Only this cluster [default: this machine's pools and jobs, and every job manager]
    #[arg(long, short, env = "PARHIVE_CLUSTER", value_name = "PROFILE")]
    cluster: Option<String>,
    /// Print JSON, once
    #[arg(long)]
    json: bool,
}

/// Watch every worker, those of local pools too, until Ctrl-C
#[derive(clap::Args)]
pub struct Top {
    #[command(flatten)]
    scope: Scope,
    /// Print the table once, as it does where there is no terminal
    #[arg(long)]
    once: bool,
}

/// Print the Octave stack of each busy worker
#[derive(clap::Args)]
pub struct Stack {
    #[command(flatten)]
    scope: Scope,
    /// Only the workers of this job or task
    #[arg(value_name = "JOB[.TASK]", value_parser = parse_target)]
    target: Option<Target>,
}

struct Row {
    /// A job manager, a local job or a local pool.
    cluster: String,
    snapshot: WorkerSnapshot,
}

#[derive(serde::Serialize)]
struct RowJson {
    #[serde(flatten)]
    worker: WorkerJson,
    cluster: String,
}

struct WorkerSources {
    has_local: bool,
    managers: Vec<(String, Cluster)>,
    /// The errors of unreachable managers. Those are dropped, so that they do not delay each poll.
    errors: Vec<String>,
}

fn rows_of_manager(name: &str, cluster: &Cluster) -> Result<Vec<Row>> {
    let (status, findings) =
        (cluster.status()?, cluster.ask(Request::Inspect(false))?.node_reports);
    let all = WorkerSnapshot::of_all(&status.nodes, &findings).into_iter();
    Ok(all.map(|snapshot| Row { cluster: name.into(), snapshot }).collect())
}

impl WorkerSources {
    fn of(scope: &Scope) -> Result<Self> {
        let selection = ClusterArgs { cluster: scope.cluster.clone(), storage: None };
        let profiles = match &scope.cluster {
            None => Profiles::of_user()?.managers().collect(),
            Some(_) if selection.is_local() => Vec::new(),
            Some(_) => vec![Ok(selection.profile()?)],
        };
        let errors =
            profiles.iter().filter_map(|it| Some(it.as_ref().err()?.message.clone())).collect();
        let managers = profiles
            .into_iter()
            .flatten()
            .map(|it| (it.name.clone(), Cluster::manager(it.access(), &Terminal)));
        Ok(Self { has_local: selection.is_local(), managers: managers.collect(), errors })
    }

    fn poll(&mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for mut found in
            if self.has_local { parhive_node::status_socket::local_findings()? } else { Vec::new() }
        {
            found.workers.sort_by_key(|vitals| (vitals.worker.len(), vitals.worker.clone()));
            rows.extend(found.workers.into_iter().map(|vitals| Row {
                cluster: found.node.clone(),
                snapshot: WorkerSnapshot { vitals, is_silent: false },
            }));
        }
        for (name, cluster) in std::mem::take(&mut self.managers) {
            match rows_of_manager(&name, &cluster) {
                Err(error) if self.has_local => self.errors.push(error.message),
                found => {
                    rows.append(&mut found?);
                    self.managers.push((name, cluster));
                }
            }
        }
        Ok(rows)
    }
}

impl Row {
    fn task(&self) -> String {
        self.snapshot.vitals.attempt.map(|it| format!("{}.{}", it.job, it.task)).unwrap_or_default()
    }

    fn cells(&self) -> [String; 9] {
        let vitals = &self.snapshot.vitals;
        let if_busy =
            |text: String| if vitals.activity() == Activity::Idle { String::new() } else { text };
        let trend = Some(vitals.trend())
            .filter(|&trend| trend != "steady")
            .map(|trend| format!(", {trend}"));
        let memory = (vitals.process_id != 0)
            .then(|| units::size(vitals.memory) + &trend.unwrap_or_default());
        let place = vitals.stack.first().map(|frame| format!("at {}", frame.location()));
        let command = Some(&vitals.command)
            .filter(|text| !text.is_empty())
            .map(|text| format!("in '{text}'"));
        let work: Vec<_> = [vitals.work.clone()].into_iter().chain(place).chain(command).collect();
        [
            self.cluster.clone(),
            vitals.node.clone(),
            vitals.worker.clone(),
            self.task(),
            self.snapshot.state().into(),
            if_busy(format!("{}%", vitals.cpu_percent)),
            memory.unwrap_or_default(),
            if_busy(units::duration(vitals.age())),
            if_busy(work.join(" ")),
        ]
    }

    fn to_json(&self) -> RowJson {
        RowJson { worker: WorkerJson::new(&self.snapshot), cluster: self.cluster.clone() }
    }
}

fn page(rows: &[Row], errors: &[String]) -> String {
    let busy = rows.iter().filter(|it| it.snapshot.vitals.activity() != Activity::Idle).count();
    let head = ["Cluster", "Node", "Worker", "Task", "State", "CPU", "Memory", "Time", "Runs"];
    let table = if rows.is_empty() {
        String::new()
    } else {
        tables::table(head, rows.iter().map(Row::cells))
    };
    let errors: String = errors.iter().map(|it| format!("Left out: {it}\n")).collect();
    format!("{}, {busy} busy\n{errors}{table}", units::count(rows.len(), "worker"))
}

/// Draws over the previous page, so that nothing flickers and Ctrl-C leaves nothing to restore.
fn draw(page: &str) {
    let size = parhive_sys::terminal::size(stdout()).filter(|size| size.rows > 2);
    let (height, width) = size.map_or((24, 80), |size| (size.rows.into(), size.columns.into()));
    let hidden = page.lines().count().checked_sub(height - 1).filter(|&it| it > 0);
    let more = hidden.map(|it| format!("and {} more; see all with --once", it + 1));
    let lines = page.lines().take(height - 1 - more.iter().len()).chain(more.as_deref());
    let lines =
        lines.map(|line| line.chars().take(width).chain("\x1b[K\n".chars()).collect::<String>());
    terminal::print(format!("\x1b[H{}\x1b[J", lines.collect::<String>()));
}

pub fn top(Top { scope, once }: Top) -> Result<()> {
    let mut sources = WorkerSources::of(&scope)?;
    let is_live = !once && !scope.json && stdout().is_terminal();
    loop {
        let mut rows = sources.poll()?;
        match (scope.json, is_live) {
            (true, _) => terminal::print_json_array(rows.iter().map(Row::to_json)),
            (false, false) => terminal::print(page(&rows, &sources.errors)),
            (false, true) => {
                // Busy workers go first, since the screen may not hold all.
                rows.sort_by_key(|it| {
                    it.snapshot.vitals.activity() == Activity::Idle && !it.snapshot.is_silent
                });
                draw(&page(&rows, &sources.errors));
                std::thread::sleep(REDRAW_INTERVAL);
                continue;
            }
        }
        return Ok(());
    }
}

pub fn stack(Stack { scope, target }: Stack) -> Result<()> {
    let mut sources = WorkerSources::of(&scope)?;
    let mut rows = sources.poll()?;
    sources.errors.iter().for_each(|it| terminal::remark(&format!("Left out: {it}")));
    let is_wanted = |it: &WorkerSample| {
        let is_target = |Target { job, task }| {
            it.attempt.is_some_and(|it| it.job == job && task.is_none_or(|task| task == it.task))
        };
        target.is_none_or(is_target)
    };
    rows.retain(|it| {
        is_wanted(&it.snapshot.vitals)
            && (it.snapshot.is_silent || it.snapshot.vitals.activity() != Activity::Idle)
    });
    if scope.json {
        terminal::print_json_array(rows.iter().map(Row::to_json));
        return Ok(());
    } else if let (Some(Target { job, .. }), []) = (target, &rows[..]) {
        fail!(ErrorId::JobNotRunning, "no worker runs that now. Ask why with: parhive why {job}");
    }
    let describe = |row @ Row { cluster, snapshot: WorkerSnapshot { vitals, .. } }: &Row| {
        let task = vitals.attempt.map(|_| format!(", task {}", row.task())).unwrap_or_default();
        let work = if vitals.work.is_empty() { "another user's work" } else { &vitals.work };
        match row.snapshot.is_silent {
            true => format!(
                "{cluster}{task}: the node {} of worker {} does not answer.\n",
                vitals.node, vitals.worker
            ),
            false => format!(
                "{cluster}{task}: {work}, for {}.\n{}\n",
                units::brief(vitals.age()),
                vitals.describe()
            ),
        }
    };
    let all: Vec<_> = rows.iter().map(describe).collect();
    terminal::print(if all.is_empty() {
        "No worker is busy.\n".into()
    } else {
        terminal::without_controls(&all.join("\n"))
    });
    Ok(())
}
