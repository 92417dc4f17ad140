//! `startjobmanager` and `stopjobmanager`

use parhive_config::machine;
use parhive_config::profiles::{ManagerProfile, check_profile_name, same_name, split_address};
use parhive_core::{ErrorId, Result, fail, units};
use parhive_jobs::Cluster;
use parhive_manager::DEFAULT_PORT;
use parhive_protocol::Role;
use parhive_protocol::cluster::Request;

use super::flags::{
    ClassicCommand, Flag, Invocation, REMOTE_HOST, SECRET_FILE, TICKETS_SUFFICE, UNUSED_PORT,
};
use super::record::{MdceRecord, lock_services};
use super::{hosts, local, ssh};
use crate::manager;
use crate::terminal::{self, Terminal, warn};

pub const DEFAULT_NAME: &str = "default_jobmanager";

const NAME: Flag = Flag::new("-name NAME", "The job manager's name [default: default_jobmanager]");
const CLEAN: Flag = Flag::new("-clean", "Delete all its jobs; tokens stay");
const PORT: Flag = Flag::new("-baseport PORT", "The port that it listens on");

pub const START: ClassicCommand = ClassicCommand {
    name: "startjobmanager",
    about: "Start a job manager. It serves the network after 'mdce start', or with -remotehost.",
    actions: &[],
    flags: &[
        NAME,
        REMOTE_HOST,
        CLEAN,
        PORT,
        SECRET_FILE,
        Flag::ignored("-certificate FILE", TICKETS_SUFFICE),
        Flag::ignored("-cleanPreserveJobs", "a job manager keeps its jobs unless -clean is given"),
        Flag::ignored("-multicast", "the variable PARHIVE_DISCOVERY turns announcements on or off"),
        Flag::ignored("-metricsPort PORT", "a job manager exports no metrics"),
        Flag::ignored("-useMSMPI", "it is for Windows"),
    ],
    run: start,
};

pub const STOP: ClassicCommand = ClassicCommand {
    name: "stopjobmanager",
    about: "Stop a job manager. Running tasks go on, and their results wait for its return.",
    actions: &[],
    flags: &[NAME, REMOTE_HOST, CLEAN, UNUSED_PORT, SECRET_FILE],
    run: stop,
};

/// The user's profile of that job manager, if it answers and takes the user for an admin.
fn administered(name: &str, host: &str) -> Result<Option<(ManagerProfile, Cluster)>> {
    let fitting = hosts::profiles()?.into_iter().filter(|it| hosts::is_called(it, name));
    Ok(fitting.filter(|profile| profile.is_at(host)).find_map(|profile| {
        let cluster = Cluster::manager(profile.access(), &Terminal);
        cluster.account().is_ok_and(|(role, _)| role == Role::Admin).then_some((profile, cluster))
    }))
}

fn start(call: &Invocation) -> Result<()> {
    let name = call.text(NAME).unwrap_or(DEFAULT_NAME);
    check_profile_name(name)?;
    let port = call.number(PORT, 0..=u16::MAX)?;
    match hosts::remote(call)? {
        Some(host) => start_there(call, name, host),
        None => start_here(call, name, port),
    }
}

fn start_there(call: &Invocation, name: &str, host: &str) -> Result<()> {
    call.log_step(format!("Reaching {host} by ssh"));
    // The flag makes the manager serve the network, and every machine takes 0.0.0.0 for itself.
    let arguments = [&call.remote_arguments()[..], &[REMOTE_HOST.name(), "0.0.0.0"]].concat();
    terminal::print(ssh::parhive(host, &arguments, "")?);
    if administered(name, host)?.is_none() {
        call.log_step("Fetching an admin's ticket, for the commands that follow");
        let invite = ["invite", "--cluster", name, "--admin", &machine::user_name()];
        let printed = ssh::parhive(host, &invite, "")?;
        // The shell's start-up files may have printed before it.
        let ticket = printed.lines().last().unwrap_or_default();
        terminal::print(local::parhive(&["join", "-"], ticket)?);
    }
    Ok(())
}

fn start_here(call: &Invocation, name: &str, port: Option<u16>) -> Result<()> {
    let _lock = lock_services()?;
    let running = local::running_managers()?;
    if running.iter().any(|it| same_name(&it.name, name)) {
        let message = format!("the job manager {name} is running already.");
        if call.has(CLEAN) {
            fail!(
                ErrorId::ManagerAlreadyRunning,
                "{message} To clean it, run stopjobmanager first."
            );
        }
        warn(ErrorId::ManagerAlreadyRunning, message);
        return Ok(());
    }
    let record = Some(MdceRecord::read()?).filter(|it| it.is_started).unwrap_or_default();
    let serves_network =
        record.is_started || call.text(REMOTE_HOST).is_some_and(|it| !hosts::is_loopback(it));
    // Tickets name the port, so only the flag moves a manager that has run before.
    let is_new = !manager::store_of(name)?.exists();
    let port = port.or(is_new.then(|| record.base_port.unwrap_or(DEFAULT_PORT)));
    let is_taken = hosts::profiles()?.iter().any(|profile| {
        running.iter().any(|it| same_name(&it.name, &profile.name))
            && profile.manager.addresses.iter().any(|address| split_address(address).1 == port)
    });
    // With no host the manager keeps its last one. With port 0 it takes its last port or a free one.
    let host = if serves_network { "0.0.0.0" } else { "" };
    let listen = format!("{host}:{}", port.filter(|_| !is_taken).unwrap_or(0));
    let mut options = vec!["--listen", &listen];
    options.extend(record.host_name.iter().flat_map(|host| ["--advertise", host]));
    options.extend(call.has(CLEAN).then_some("--clean"));
    call.log_step(format!("Starting the job manager {name} with {}", options.join(" ")));
    local::start_manager(name, &options).map(terminal::print)
}

fn stop(call: &Invocation) -> Result<()> {
    let name = call.text(NAME).unwrap_or(DEFAULT_NAME);
    let remote = hosts::remote(call)?;
    let _lock = remote.is_none().then(lock_services).transpose()?;
    let own = if remote.is_none() { local::managers()? } else { Vec::new() };
    if let Some(manager) = own.iter().find(|it| same_name(&it.name, name)) {
        manager.stop()?;
        if call.has(CLEAN) {
            call.log_step(format!("Deleting the jobs in {}", manager.store.display()));
            manager.delete_jobs()?;
        }
    } else if let Some((profile, cluster)) =
        administered(name, remote.unwrap_or(&machine::host_name()))?
    {
        call.log_step(format!("Asking the job manager {name} to stop"));
        for job in if call.has(CLEAN) { cluster.jobs()? } else { Vec::new() } {
            cluster.send(Request::Delete(job.progress.id.into()))?;
        }
        manager::stop(&profile, false)?;
    } else if let Some(host) = remote {
        return ssh::forward(host, call);
    } else {
        let known = match &own[..] {
            [] => "Name its machine with -remotehost".into(),
            _ => format!("Give -name {}", units::quoted_list(own.iter().map(|it| &it.name))),
        };
        fail!(
            ErrorId::ManagerNotFound,
            "this user has no job manager {name} on this machine. {known}."
        );
    }
    terminal::print(format!("The job manager {name} has stopped\n"));
    Ok(())
}
