//! The test blocks in `tests/octave`, each file in an Octave of its own.

use crate::sandbox::{Sandbox, output_of, repository};

fn run(suite: &str) {
    let sandbox = Sandbox::new();
    let mut octave = sandbox.eval(&format!("run_suite {suite}"));
    let output = output_of(octave.arg("--path").arg(repository().join("tests/octave/support")));
    assert!(output.contains("blocks passed"), "{output}");
}

macro_rules! suites {
    ($($name:ident),+) => {
        $(#[test] fn $name() { run(stringify!($name)) })+

        #[test]
        fn every_file_is_listed() {
            let files = std::fs::read_dir(repository().join("tests/octave")).unwrap();
            let is_suite = |name: &std::ffi::OsString| name.to_string_lossy().ends_with(".tst");
            let count = files.map(|file| file.unwrap().file_name()).filter(is_suite).count();
            assert_eq!(count, [$(stringify!($name)),+].len());
        }
    };
}

suites!(environment, faults, generated, large, places, pools, serial, values, variables);
