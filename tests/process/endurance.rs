//! Memory, open files and disk after much work, compared with their size after its first fifth.

use std::collections::BTreeMap;
use std::fs;

use crate::lab::Lab;
use crate::sandbox::{Running, Sandbox, command_line, output_of};
use crate::user::until;

const ROUNDS: usize = 50;
/// In kilobytes: what allocators and the journal's write-ahead log may keep.
const SLACK: u64 = 12_000;

/// The kilobytes of the sandbox's folder, and of each process with its open files.
fn footprint(sandbox: &Sandbox) -> (u64, BTreeMap<u32, (u64, usize)>) {
    let of_process = |id: u32| {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        let memory = status.split("RssAnon:").nth(1)?.split_whitespace().next()?.parse().ok()?;
        Some((id, (memory, fs::read_dir(format!("/proc/{id}/fd")).ok()?.count())))
    };
    let disk = Running::start(sandbox.command("sh").args(["-c", "du -sk 2>/dev/null"])).finish().1;
    let processes = sandbox.processes().into_iter().filter_map(of_process).collect();
    (disk.split_whitespace().next().unwrap().parse().unwrap(), processes)
}

fn stays_flat(sandbox: &Sandbox, setup: &str, round: &str) {
    let code = format!(
        "{setup} for round = 1:{ROUNDS}, {round}; printf('<%d>', round); fflush(stdout);
         while ~isfile(num2str(round)), pause(0.01); end, end"
    );
    let (mut client, mut early) = (Running::start(&mut sandbox.eval(&code)), None);
    for round in 1..=ROUNDS {
        client.wait_for(&format!("<{round}>"));
        if round == ROUNDS / 5 {
            early = Some(footprint(sandbox));
        } else if let Some((disk, before)) = early.as_ref().filter(|_| round == ROUNDS) {
            // The last job's workers and rows take a moment to go.
            until("nothing has grown", || {
                let (disk_now, after) = footprint(sandbox);
                let is_flat = |(id, (memory, files)): (&u32, &(u64, usize))| {
                    before.get(id).is_none_or(|it| *memory < it.0 + SLACK && *files <= it.1 + 4)
                };
                disk_now < disk + SLACK && after.len() <= before.len() && after.iter().all(is_flat)
            });
            let (disk_now, after) = footprint(sandbox);
            println!("disk: {disk} KB, then {disk_now}");
            for (id, now) in after {
                println!(
                    "KB and files: {:?}, then {now:?}: {:.50}",
                    before.get(&id),
                    command_line(id)
                );
            }
        }
        sandbox.write(&round.to_string(), "");
    }
    client.succeed();
}

#[test]
#[ignore = "for `make test-all`"]
fn ten_thousand_loops_leave_no_trace() {
    let lab = Lab::new(&[1, 1]);
    let round = "for k = 1:200
                   A = rand(100); B = rand(300); total = 0; f = @(i) A(i) + k;
                   parfor i = 1:20, y{i} = B(:, i) + f(i); total += i; end
                   assert(total == 210 && fetchOutputs(parfeval(@numel, 1, B)) == 9e4);
                   spmd, total = gplus(A); end
                 end";
    for profile in ["local", "Lab"] {
        stays_flat(&lab.sandbox, &format!("parpool('{profile}', 2);"), round);
        output_of(lab.sandbox.command("sh").args(["-c", "rm [0-9]*"]));
    }
}

#[test]
#[ignore = "for `make test-all`"]
fn a_million_tasks_leave_no_trace() {
    let round = "job = createJob(parcluster('Lab')); createTask(job, @uminus, 1, inputs); submit(job); wait(job);
                 assert(cell2mat(fetchOutputs(job)), -(1:20000)'); delete(job)";
    stays_flat(&Lab::new(&[1, 1]).sandbox, "inputs = num2cell(num2cell(1:20000));", round);
}
