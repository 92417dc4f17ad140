//! `mdce` and `mjs`. No process stands for the service: it is a record, and whichever job managers
//! and nodes this user runs on this machine.

use parhive_config::machine;
use parhive_config::profiles::{Profiles, same_name};
use parhive_core::{ErrorId, Result, fail, units};
use parhive_interp::host::Host;
use parhive_node::roster_file;

use super::flags::{ClassicCommand, Flag, Invocation, TICKETS_SUFFICE};
use super::record::{MdceRecord, lock_services};
use super::{hosts, local};
use crate::terminal::{self, Terminal, warn};
use crate::{node, service};

const HOST_NAME: Flag = Flag::new("-hostname HOST", "The name that others reach this machine by");
const PORT: Flag = Flag::new("-baseport PORT", "The port of a new job manager [default: 27350]");
const CLEAN: Flag = Flag::new("-clean", "Forget what ran here, and delete its job managers' jobs");
const VERSION: Flag = Flag::new("-version", "Print the version");

const NO_DEFAULTS: &str = "no file of defaults is read; use -hostname, -baseport and -name";
const ONE_FOLDER: &str = "stores, logs and locks are in the state folder, which PARHIVE_HOME moves";
const NO_LICENCE: &str = "workers need no licence";

pub const COMMAND: ClassicCommand = ClassicCommand {
    name: "mdce",
    about: "Let this machine's job managers serve the network, or stop all that runs here.",
    actions: &["start", "stop", "restart", "status", "console", "install", "uninstall"],
    flags: &[
        HOST_NAME,
        PORT,
        CLEAN,
        VERSION,
        Flag::ignored("-mdcedef FILE", NO_DEFAULTS),
        Flag::ignored("-mjsdef FILE", NO_DEFAULTS),
        Flag::ignored("-checkpointbase FOLDER", ONE_FOLDER),
        Flag::ignored("-logbase FOLDER", ONE_FOLDER),
        Flag::ignored("-loglevel LEVEL", "the logs have one level"),
        Flag::ignored("-cleanPreserveJobs", "job managers keep their jobs unless -clean is given"),
        Flag::ignored("-sharedSecretFile FILE", TICKETS_SUFFICE),
        Flag::ignored("-useonlinelicensing", NO_LICENCE),
        Flag::ignored("-usemhlm", NO_LICENCE),
    ],
    run,
};

fn run(call: &Invocation) -> Result<()> {
    // Check these first, or `restart` would stop everything before it found a mistake.
    let overrides = (hosts::named_by(call, HOST_NAME)?, call.number(PORT, 0..=u16::MAX)?);
    let unused: &[Flag] = match call.action {
        Some("stop") => &[HOST_NAME, PORT],
        Some("status") => &[HOST_NAME, PORT, CLEAN],
        _ => &[],
    };
    for flag in unused.iter().filter(|&&flag| call.has(flag)) {
        warn(
            ErrorId::ClassicIgnoredFlag,
            format!("{} is ignored: give it to 'start'.", flag.name()),
        );
    }
    match call.action {
        _ if call.has(VERSION) => {
            terminal::print(concat!("parhive ", env!("CARGO_PKG_VERSION"), "\n"))
        }
        Some("start") => start(call, overrides)?,
        Some("stop") => stop(call)?,
        Some("restart") => stop(call).and_then(|()| start(call, overrides))?,
        Some("status") => status()?,
        Some("console") => service::block_on(async {
            let mut stops = service::stop_signals()?;
            start(call, overrides)?;
            stops.recv().await;
            stop(call)
        })?,
        Some(action) => warn(
            ErrorId::ClassicIgnoredAction,
            format!(
                "'{action}' is for Windows, and does nothing. To start at boot, enable the systemd \
                 units parhive-manager@ and parhive-node@."
            ),
        ),
        None => fail!(ErrorId::Usage, "say what to do: {}.", units::quoted_list(COMMAND.actions)),
    }
    Ok(())
}

fn clean(call: &Invocation) -> Result<MdceRecord> {
    if let Some(running) = local::running_managers()?.first() {
        fail!(
            ErrorId::ManagerAlreadyRunning,
            "the job manager {} is running, and cannot be cleaned. Run: mdce restart -clean",
            running.name
        );
    }
    for manager in local::managers()? {
        call.log_step(format!("Deleting the jobs in {}", manager.store.display()));
        manager.delete_jobs()?;
    }
    Ok(MdceRecord::default())
}

fn start(call: &Invocation, (host_name, port): (Option<&str>, Option<u16>)) -> Result<()> {
    let _lock = lock_services()?;
    let mut record = if call.has(CLEAN) { clean(call)? } else { MdceRecord::read()? };
    record.is_started = true;
    record.host_name = host_name.map(Into::into).or(record.host_name);
    record.base_port = port.or(record.base_port);
    // What fails to start, such as a node whose manager is down, stays recorded for the next start.
    let fails = |started: Result<String>| {
        started.map(terminal::print).map_err(|error| Terminal.warn(error)).is_err()
    };
    let running = local::running_managers()?;
    record.managers.retain(|name| {
        !running.iter().any(|it| same_name(&it.name, name))
            && fails(local::start_manager(name, &[]))
    });
    let running = local::nodes()?;
    record.nodes.retain(|(profile, name)| {
        !running.iter().any(|it| it.profile.name == *profile && it.name == *name)
            && fails(start_node_again(profile, name))
    });
    record.write()?;
    terminal::print(format!("The service on {} has started\n", machine::host_name()));
    Ok(())
}

fn start_node_again(profile: &str, name: &str) -> Result<String> {
    let folder = node::folders_of(&Profiles::of_user()?.manager(profile)?)?.join(name);
    local::start_node(profile, name, &roster_file::read(&folder).unwrap_or_default())
}

fn stop(call: &Invocation) -> Result<()> {
    let _lock = lock_services()?;
    let (mut record, managers, nodes) =
        (MdceRecord::read()?, local::running_managers()?, local::nodes()?);
    record.is_started = false;
    record.managers.extend(managers.iter().map(|it| it.name.clone()));
    record.nodes.extend(nodes.iter().map(|it| (it.profile.name.clone(), it.name.clone())));
    record.write()?;
    // Nodes stop first, so that their managers learn of it.
    for node in nodes {
        call.log_step(format!("Stopping the node {}", node.name));
        node::stop(&node.profile, &node.name, false)?;
    }
    for manager in managers {
        call.log_step(format!("Stopping the job manager {}", manager.name));
        manager.stop()?;
    }
    if call.has(CLEAN) {
        clean(call)?.write()?;
    }
    terminal::print(format!("The service on {} has stopped\n", machine::host_name()));
    Ok(())
}

fn status() -> Result<()> {
    let managers = local::managers()?.into_iter().filter_map(|manager| {
        Some(format!("The job manager {} runs as {}\n", manager.name, manager.process?))
    });
    let nodes = local::nodes()?.into_iter().map(|node| {
        let workers = units::count(node.workers().len(), "worker");
        let local::RunningNode { name, profile, process, .. } = node;
        format!("The node {name} of {} runs as {process}, with {workers}\n", profile.manager.name)
    });
    let (parts, host) = (managers.chain(nodes).collect::<String>(), machine::host_name());
    if parts.is_empty() && !MdceRecord::read()?.is_started {
        fail!(
            ErrorId::ClassicStopped,
            "the service on {host} is stopped. Start it with: mdce start"
        );
    }
    terminal::print(format!("The service on {host} is running\n{parts}"));
    Ok(())
}
