//! The memory and the traffic of distributed arrays.

use crate::sandbox::{LOAD, Sandbox, output_of};

/// A pool's workers inherit the limit.
#[test]
fn an_array_may_be_larger_than_any_one_process() {
    let sandbox = Sandbox::new();
    let code = include_str!("programs/array_larger_than_a_process.m");
    let mut octave =
        sandbox.octave_under(&["OPENBLAS_NUM_THREADS=1", "prlimit", "--data=900000000"]);
    let output = output_of(octave.arg("--eval").arg(format!("{LOAD} {code}")));
    let too_large = "out of memory or dimension too large for Octave's index type\n";
    assert!(
        output.ends_with(&format!("{too_large}24000 144012000 12001\n{too_large}")),
        "{output}"
    );
}

#[test]
fn a_chain_of_elementwise_operations_writes_no_array_anywhere() {
    let code = include_str!("programs/elementwise_traffic.m");
    let sandbox = Sandbox::new();
    let output = output_of(&mut sandbox.eval(code));
    assert!(output.ends_with("  1  1\n"), "{output}");
}
