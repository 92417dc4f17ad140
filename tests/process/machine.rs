//! Local pools on the machines that users really have.

use crate::prerequisites::{require_programs, require_user_namespaces};
use crate::sandbox::{LOAD, Running, Sandbox, output_of};

const SIZES: &str = "printf('%d %d', feature('numcores'), gcp().NumWorkers)";

#[test]
fn sixteen_clients_open_pools_at_once_with_one_home() {
    let sandbox = Sandbox::new();
    let code = "c = parcluster(); mkdir(c.JobStorageLocation, num2str(getpid())); parpool(c, 2); \
                s = 0; parfor i = 1:100, s += i; end, disp(s)";
    let clients: Vec<_> = (0..16).map(|_| Running::start(&mut sandbox.eval(code))).collect();
    clients.into_iter().for_each(|client| assert_eq!(client.succeed(), "5050\n"));
    assert_eq!(std::fs::read_dir(sandbox.path("state/jobs/local")).unwrap().count(), 16);
}

#[test]
fn a_pool_needs_no_network_and_no_name_that_resolves() {
    require_user_namespaces();
    require_programs(&["hostname"]);
    let sandbox = Sandbox::new();
    let rename = "hostname no-such-host.invalid && exec \"$@\"";
    let mut octave =
        sandbox.octave_under(&["unshare", "-r", "--uts", "--net", "sh", "-c", rename, "-"]);
    // In its own network namespace, these tables hold only a heading unless the pool opens a port.
    let code = "parfor i = 1, w = getCurrentWorker(); disp(w.Host); end
                for t = {'tcp', 'udp'}, disp(nnz(fileread(['/proc/net/' t{1}]) == 10)); end";
    let output = output_of(octave.arg("--eval").arg(format!("{LOAD} {code}")));
    assert_eq!(output, "no-such-host.invalid\n1\n1\n");
}

#[test]
fn the_default_size_follows_affinity_and_schedulers() {
    let sandbox = Sandbox::new();
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let one_core = (0..).find(|&core| allowed.is_set(core)).unwrap().to_string();
    let limits: [&[&str]; 5] = [
        &["taskset", "-c", &one_core],
        &["SLURM_CPUS_ON_NODE=1"],
        &["NSLOTS=1"],
        &["NCPUS=1"],
        &["LSB_DJOB_NUMPROC=1"],
    ];
    for limit in limits {
        let mut octave = sandbox.octave_under(limit);
        assert_eq!(
            output_of(octave.arg("--eval").arg(format!("{LOAD} {SIZES}"))),
            "1 1",
            "{limit:?}"
        );
    }
}

#[test]
fn the_default_size_gives_each_worker_two_gigabytes() {
    let sandbox = Sandbox::new();
    let code = "n = gcp().NumWorkers; disp([n, feature('numcores') == 1 || any(strfind(lastwarn(), '2 GB'))])";
    let output = output_of(sandbox.eval(code).env("SLURM_MEM_PER_NODE", "3000"));
    assert!(output.ends_with("   1   1\n"), "{output}");
}

#[test]
fn settings_and_state_follow_the_xdg_folders() {
    let sandbox = Sandbox::new();
    sandbox.write("config/parhive/settings.toml", "PoolSize = 5\n");
    sandbox.write("state/settings.toml", "PoolSize = 4\n");
    // The package is loaded first, since Octave finds its own list of packages through these too.
    let code = "setenv('XDG_CONFIG_HOME', [pwd '/config']); setenv('XDG_STATE_HOME', [pwd '/xdg']);
                printf('%d %s', gcp().NumWorkers, parcluster().JobStorageLocation)";
    let folder = |name| sandbox.path(name).display().to_string();
    let apart = output_of(sandbox.eval(code).env_remove("PARHIVE_HOME"));
    assert_eq!(apart, format!("5 {}", folder("xdg/parhive/jobs/local")));
    assert_eq!(output_of(&mut sandbox.eval(code)), format!("4 {}", folder("state/jobs/local")));
}

#[test]
fn a_worker_that_cannot_start_is_a_quick_error_with_its_cause() {
    let sandbox = Sandbox::new();
    let code = "setenv('LD_PRELOAD', [pwd '/stop.so']); \
                try, parpool(1); catch e, disp(e.identifier), disp(e.message), end";
    let source = sandbox.write(
        "stop.cc",
        "#include <cerrno>\n#include <cstdio>\n#include <cstdlib>\n\
         int stop = *program_invocation_short_name == 'o' ? (perror(\"broken\"), exit(1), 0) : 0;",
    );
    output_of(sandbox.command("g++").args(["-shared", "-fPIC", "-o", "stop.so"]).arg(source));
    let output = output_of(&mut sandbox.eval(code));
    assert!(
        output.starts_with("parhive:pool:startFailed") && output.contains("broken"),
        "{output}"
    );
}
