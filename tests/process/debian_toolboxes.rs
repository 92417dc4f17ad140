//! The toolboxes that Debian packages, as it installs them.

use crate::prerequisites::require;
use crate::sandbox::{LOAD, Sandbox, output_of, repository};
use crate::suites;

fn require_package(name: &str) {
    let status = Sandbox::new().command("dpkg").args(["-s", name]).output();
    require(&format!("Debian's {name}"), status.is_ok_and(|it| it.status.success()));
}

/// Runs the parallel package's own tests after `loading`. Returns whether they have opened a pool.
fn own_tests_use_a_pool(loading: &str) -> bool {
    require_package("octave-parallel");
    let code = format!(
        "folder = pkg('list', 'parallel'){{1}}.dir; {loading}
         for name = {{'parcellfun', 'pararrayfun'}}
           delete(gcp('nocreate'));
           copyfile([folder '/' name{{1}} '.m'], 'own.tst');
           [passed, total] = test([pwd '/own.tst'], 'quiet', stdout);
           assert(total > 0 && passed == total);
           printf('pools: %d\\n', numel(gcp('nocreate')));
         end"
    );
    let output = output_of(Sandbox::new().octave().arg("--eval").arg(code));
    let has = |count| output.matches(&format!("pools: {count}\n")).count() == 2;
    assert!(has(0) || has(1), "{output}");
    has(1)
}

#[test]
#[ignore = "for `make test-all`"]
fn the_parallel_packages_own_tests_pass_however_it_is_loaded() {
    let (theirs, hide) = ("pkg load parallel;", "pkg global_list none;");
    for loading in [[theirs, LOAD], [LOAD, theirs], [LOAD, ""], [hide, LOAD]] {
        assert!(own_tests_use_a_pool(&loading.concat()), "{loading:?}");
    }
    let off = "parhive.settings('ReplaceParcellfun', false);";
    assert!(!own_tests_use_a_pool(&[LOAD, theirs, off].concat()));
}

#[test]
#[ignore = "for `make test-all`"]
fn optim_statistics_and_dynare_use_the_pool() {
    ["octave-optim", "octave-statistics", "dynare"].into_iter().for_each(require_package);
    let sandbox = Sandbox::new();
    let model = repository().join("tests/fixtures/growth.mod");
    std::fs::copy(model, sandbox.path("growth.mod")).unwrap();
    suites::run(&sandbox, "local", "debian/toolboxes");
}
