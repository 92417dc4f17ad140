//! The manual's examples, and those in `examples`, run as they are written.

use std::fs;

use crate::sandbox::{Sandbox, output_of, repository};

#[test]
fn each_block_of_octave_code_runs_without_a_warning() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|page| page.unwrap().path());
    let mut blocks = 0;
    for page in pages.chain([repository().join("README.md")]) {
        for block in fs::read_to_string(&page).unwrap().split("```matlab\n").skip(1) {
            let sandbox = Sandbox::new();
            let output = output_of(&mut sandbox.eval(block.split("```").next().unwrap()));
            assert!(!output.contains("warning"), "{}:\n{output}", page.display());
            blocks += 1;
        }
    }
    assert!(blocks >= 3);
}

#[test]
fn the_demo_prints_both_times() {
    let sandbox = Sandbox::new();
    let output =
        output_of(sandbox.parhive().arg("run").arg(repository().join("examples/spring_sweep.m")));
    assert!(output.starts_with("for: ") && output.contains("\nparfor: "), "{output}");
}
