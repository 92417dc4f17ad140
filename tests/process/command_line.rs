//! `parhive run`

use crate::sandbox::{Running, Sandbox, output_of, repository};

#[test]
fn a_script_gets_its_arguments_and_its_neighbours() {
    let sandbox = Sandbox::new();
    sandbox
        .write("it's é $(x)/neighbour.m", "function y = neighbour(), y = getCurrentTask().ID; end");
    let script = sandbox.write(
        "it's é $(x)/my job.m",
        "\u{feff}parfor (i = 1:1)\r\n  y(i) = neighbour();\r\nend\r\nprintf('%d %s|%s|%s', y, program_name(), argv(){:})",
    );
    let output = output_of(sandbox.parhive().arg("run").arg(script).args(["a b", "--flag"]));
    assert_eq!(output, "1 my job.m|a b|--flag");
}

#[test]
fn a_function_file_is_called() {
    let sandbox = Sandbox::new();
    let scenario = repository().join("tests/fixtures/grid_correction.m");
    let output =
        output_of(sandbox.parhive().arg("run").arg(scenario).env("SLURM_CPUS_ON_NODE", "2"));
    assert_eq!(output.lines().filter(|line| line.starts_with("cell ")).count(), 360);
    assert!(output.ends_with("scenario holds\n"), "{output}");
}

#[test]
fn failures_give_a_status_and_a_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("fails.m", "x = 1;\nparfor i = 1:2\n  error('went wrong');\nend\n");
    sandbox.write("garbled.m", "x = (;\n");
    let cases: [(&[&str], &str); 4] = [
        (&["fails.m"], "fails.m at line 3"),
        (&["garbled.m"], "error"),
        (&["absent.m"], "absent.m cannot be run"),
        (&["--octave", "no-such-octave", "fails.m"], "Install Octave"),
    ];
    for (arguments, cause) in cases {
        let (status, output) =
            Running::start(sandbox.parhive().arg("run").args(arguments)).finish();
        assert!(status.code() == Some(1) && output.contains(cause), "{status}: {output}");
    }
}
