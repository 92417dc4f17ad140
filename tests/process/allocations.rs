//! Pools and communicating jobs on the nodes that a scheduler grants.

use crate::batch::Batch;
use crate::prerequisites::require_programs;
use crate::sandbox::{EXPLAIN_AFTER, LOAD, Running, from_make};
use crate::user::{User, until};

const NODES: &str = "spmd, node = getCurrentWorker().Node; total = gplus(1); end
                     printf('%s %d\\n', strjoin(sort(node(:))'), total{1});";

/// What Octave prints as the script of a job.
fn inside(batch: &Batch, submit: &str, prefix: &str, code: &str) -> String {
    batch.sandbox.write("inside.m", format!("{LOAD}\n{code}"));
    let (folder, octave) = (batch.sandbox.path(""), from_make("OCTAVE"));
    let run = format!("{prefix} {} --norc --no-history --quiet inside.m", octave.display());
    batch.sandbox.write(
        "job.sh",
        format!("#!/bin/bash\ncd {}\n{run} >out 2>&1\nmv out said\n", folder.display()),
    );
    batch.shell(&format!("rm -f said; {submit} <job.sh"));
    until("the job has ended", || batch.sandbox.path("said").exists());
    let said = batch.lines_of("said").into_iter().filter(|it| !it.contains("preparing to exit"));
    said.collect::<Vec<_>>().join("\n")
}

#[test]
fn a_local_pool_keeps_to_its_node_and_the_allocations_spans_all() {
    let code = format!(
        "disp(parpool('local').NumWorkers); delete(gcp()); parpool('allocation'); {NODES}
         delete(gcp()); evalc('validate(parcluster(''allocation''))');"
    );
    for (kind, submit) in [
        ("Slurm", "sbatch --nodes=3 --ntasks=3"),
        ("LSF", "bsub -n 3"),
        ("PBSPro", "qsub -V -l select=3:ncpus=1"),
        ("Torque", "qsub -V -l nodes=3:ppn=1"),
    ] {
        assert_eq!(inside(&Batch::start(kind), submit, "", &code), "1\nn1 n2 n3 3", "{kind}");
    }
    let batch = Batch::start("GridEngine");
    let code = format!("parpool('allocation'); {NODES}");
    assert_eq!(
        inside(&batch, "qsub -V -S /bin/bash -j y -o /dev/null -pe smp 3", "", &code),
        "login login login 3"
    );
    batch.eval("error_of(@() parpool('allocation'), 'parhive:cluster:noAllocation', 'not inside')");
}

#[test]
fn an_inherited_binding_or_memory_limit_breaks_no_step() {
    let batch = Batch::start("Slurm");
    batch.profile("site", "SubmitArguments = '--nodes=2'");
    let binding = "SLURM_CPU_BIND=quiet,mask_cpu:0x100000 SLURM_CPU_BIND_LIST=0x100000";
    batch.wrap("srun", r#"[ "${SLURM_CPU_BIND:-none}" = none ] && exec "$real" "$@""#);
    let step =
        format!("PATH=/usr/bin:$PATH srun --nodes=1 --ntasks=1 env PATH=\"$PATH\" {binding}");
    let code = format!("parpool('allocation'); {NODES} delete(gcp()); parpool('site', 2); {NODES}");
    let said = inside(&batch, "sbatch --nodelist=n1,n2 --ntasks=2 --mem=1000", &step, &code);
    let lines: Vec<_> = said.lines().collect();
    assert!(lines.len() == 2 && lines[0] == "n1 n2 2" && lines[1].ends_with(" 2"), "{said}");
}

#[test]
fn jobs_span_nodes_within_their_cap() {
    for kind in ["Slurm", "LSF", "PBSPro", "Torque"] {
        Batch::start(kind).eval(include_str!("programs/jobs_span_nodes.m"));
    }
}

#[test]
fn a_communicating_job_runs_over_mpi_and_a_lost_node_ends_it() {
    require_programs(&["mpiexec.mpich", "mpiexec.openmpi"]);
    let batch = Batch::start("Slurm");
    batch.eval(include_str!("programs/mpi_jobs.m"));
    batch.await_empty_queue();
}

#[test]
fn a_pool_says_why_it_waits_and_why_it_has_closed() {
    let batch = Batch::start("Slurm");
    batch.profile("site", "SubmitArguments = '--hold'");
    let mut octave = batch.octave(
        "parpool('site', 2);
         try, parfor i = 1:2, fclose(fopen('begun', 'w')); pause(900); end
         catch e, disp(e.identifier), disp(e.message), end",
    );
    let mut octave = Running::start(octave.env(EXPLAIN_AFTER, "0"));
    octave.wait_for("JobHeldUser");
    batch.shell("scontrol release 1");
    until("the loop has begun", || batch.sandbox.path("begun").exists());
    batch.cancel_all();
    let output = octave.succeed();
    assert!(output.contains("parhive:pool:lost") && output.contains("CANCELLED"), "{output}");
}

#[test]
fn a_killed_client_leaves_no_allocation_and_no_folder() {
    let batch = Batch::start("Slurm");
    let code = "parpool('site', 2); kill(getpid(), 9)";
    assert!(!Running::start(&mut batch.octave(code)).finish().0.success());
    batch.await_empty_queue();

    batch.profile("site", "SubmitArguments = '--hold'");
    let code = "fputs(f = fopen('id', 'w'), num2str(getpid())); fclose(f); parpool('site', 2)";
    let _octave = Running::start(&mut batch.octave(code));
    until("the pool is queued", || !batch.queued().is_empty());
    batch.shell("kill -KILL $(cat id)");
    batch.await_empty_queue();
    until("the pools' folders are gone", || {
        batch.shell("ls state/jobs/slurm | grep -c Pool || true") == "0\n"
    });
}

#[test]
fn nodes_try_each_address_of_the_client_and_the_error_lists_them() {
    let batch = Batch::start("Slurm");
    batch.shell("for k in 1 2; do ip address add 192.0.2.$k/32 dev lo; done");
    let bar = |k| batch.shell(&format!("ip route del local 192.0.2.{k} dev lo table local"));
    bar(1);
    assert_eq!(batch.eval("disp(parpool('site', 1).NumWorkers)"), "1\n");
    bar(2);
    batch.eval(
        "error_of(@() parpool('site', 1), 'parhive:allocation:unreachable', '(?=.*192.0.2.1:)(?=.*192.0.2.2:).*PoolAddress');
         c = parcluster('site'); c.PoolAddress = 'login:27000'; delete(parpool(c, 1));
         pctconfig('hostname', 'login', 'portrange', [27100 27100]); parpool('site', 1);
         assert(system('ss --listening --tcp --numeric | grep -q :27100'), 0);",
    );
}
