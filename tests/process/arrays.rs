//! The memory and the traffic of distributed arrays.

use crate::sandbox::{LOAD, Sandbox, output_of};

/// A pool's workers inherit the limit.
#[test]
fn an_array_may_be_larger_than_any_one_process() {
    let sandbox = Sandbox::new();
    let code = r#"parpool (8);
        try, ones (12000); catch, disp (lasterr ()); end
        D = distributed.ones (12000);
        D(:, end) = 2;
        E = redistribute (D, 1);
        clear D;
        printf ("%d %d %d\n", sum (E(:, end)), sum (E, "all"), norm (E * ones (12000, 1), Inf));
        try, gather (E); catch, disp (lasterr ()); end"#;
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
    let code = r#"parpool (3); [A, B] = deal (distributed.rand (1000), distributed.rand (1000));
        written = @() str2double (regexp (fileread ("/proc/self/io"), 'wchar: (\d+)', "tokens", "once"));
        spmd, before = written (); end
        C = sqrt (abs (A - 2 * B)) .* (A > B) + exp (-A')';
        spmd, chain = gplus (written () - before); end
        C = A + B';
        spmd, across = gplus (written () - before); end
        disp ([chain{1} < 1e4, across{1} > 5e6])"#;
    let sandbox = Sandbox::new();
    let output = output_of(&mut sandbox.eval(code));
    assert!(output.ends_with("  1  1\n"), "{output}");
}
