//! The test blocks in `tests/octave`, each file in an Octave of its own.

use crate::lab::Lab;
use crate::sandbox::{Sandbox, output_of, repository};

fn run(sandbox: &Sandbox, profile: &str, suite: &str) {
    let mut octave = sandbox.eval(&format!("run_suite {suite}"));
    octave.env("PARHIVE_TEST_PROFILE", profile);
    let output = output_of(octave.arg("--path").arg(repository().join("tests/octave/support")));
    assert!(output.contains("blocks passed"), "{output}");
}

fn run_locally(suite: &str) {
    run(&Sandbox::new(), "local", suite);
}

fn run_on_job_manager(suite: &str) {
    run(&Lab::new(&[1, 1]).sandbox, "Lab", suite);
}

macro_rules! suites {
    (local: $($local:ident),+; job_manager: $($managed:ident),+; everywhere: $($both:ident),+) => {
        mod local {
            $(#[test] fn $local() { super::run_locally(stringify!($local)) })+
            $(#[test] fn $both() { super::run_locally(stringify!($both)) })+
        }

        mod job_manager {
            $(#[test] fn $managed() { super::run_on_job_manager(stringify!($managed)) })+
            $(#[test] fn $both() { super::run_on_job_manager(stringify!($both)) })+
        }

        #[test]
        fn every_file_is_listed() {
            let files = std::fs::read_dir(repository().join("tests/octave")).unwrap();
            let is_suite = |name: &std::ffi::OsString| name.to_string_lossy().ends_with(".tst");
            let count = files.map(|file| file.unwrap().file_name()).filter(is_suite).count();
            let listed = [$(stringify!($local),)+ $(stringify!($managed),)+ $(stringify!($both),)+];
            assert_eq!(count, listed.len());
        }
    };
}

suites! {
    local: environment, faults, generated, large, places, pools, serial, values, variables;
    job_manager: queue;
    everywhere: jobs, job_files
}
