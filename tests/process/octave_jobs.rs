//! Octave jobs that outlast their client, and whole programs on a job manager.

use rustix::process::Signal;

use crate::lab::Lab;
use crate::sandbox::{Running, Sandbox, kill, output_of, repository};
use crate::user::User;

const GATED: &str = "system('until [ -e go ]; do sleep 0.02; done'); y = 6 * x;";

fn holds_with_one_worker(scenario: &str) {
    let lab = Lab::new(&[1]);
    let mut octave = lab.sandbox.eval(scenario);
    let output = output_of(octave.arg("--path").arg(repository().join("tests/fixtures")));
    assert_eq!(output, "scenario holds\n");
}

#[test]
fn the_classic_interface_ships_code() {
    holds_with_one_worker("classic_jobs");
}

#[test]
fn a_late_job_moves_to_the_head_of_a_paused_queue() {
    holds_with_one_worker("queue_control");
}

fn collect_later(sandbox: &Sandbox, profile: &str) {
    let submit = format!("x = 7; batch(parcluster('{profile}'), \"{GATED}\", 'Name', 'night');");
    output_of(&mut sandbox.eval(&submit));
    sandbox.open_gate();
    let job = format!("job = findJob(parcluster('{profile}'), 'Name', 'night');");
    assert_eq!(output_of(&mut sandbox.eval(&format!("{job} wait(job); load(job); y"))), "y = 42\n");
}

#[test]
fn another_octave_collects_the_results() {
    collect_later(&Sandbox::new(), "local");
    collect_later(&Lab::new(&[1]).sandbox, "Lab");
}

#[test]
fn a_waiting_octave_outlasts_its_manager() {
    let mut lab = Lab::new(&[1]);
    let mut client = Running::start(&mut lab.sandbox.eval(&format!(
        "x = 7; job = batch(parcluster('Lab'), \"{GATED}\"); wait(job, 'running'); disp waiting; \
         fflush(stdout); wait(job); load(job); y, failures = job.Tasks.NumFailures"
    )));
    client.wait_for("waiting");
    kill(lab.manager.take().unwrap().child.id(), Signal::KILL);
    client.wait_for("still waiting for job 1");
    lab.open_gate();
    lab.start_manager(&[]);
    assert!(client.succeed().ends_with("y = 42\nfailures = 0\n"));
}

#[test]
fn data_location_keeps_jobs_apart() {
    let sandbox = Sandbox::new();
    output_of(&mut sandbox.eval(
        "s = findResource('scheduler', 'type', 'local'); set(s, 'DataLocation', 'kept é'); \
         wait(batch(s, @pi, 1, {})); assert(isempty(parcluster().Jobs)); \
         rename('kept é', 'moved'); s.JobStorageLocation = 'moved'; \
         assert(fetchOutputs(s.Jobs), {pi});",
    ));
}
