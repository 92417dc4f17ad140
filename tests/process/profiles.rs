//! Profiles' files: the user's own, the site's, and those that are handed out.

use std::fs;

use crate::sandbox::{Sandbox, output_of, repository};
use crate::user::{User, result_of};

fn version_1(file: &str) -> String {
    fs::read_to_string(repository().join("tests/fixtures/profiles-v1").join(file)).unwrap()
}

fn eval(sandbox: &Sandbox, code: &str) -> String {
    output_of(sandbox.eval(code).arg("--path").arg(repository().join("tests/octave/support")))
}

#[test]
fn version_1_opens_however_it_was_saved() {
    let (sandbox, text) = (Sandbox::new(), version_1("profiles/hpc.toml"));
    sandbox.write("state/default-profile.toml", version_1("default-profile.toml"));
    sandbox.write("state/profiles/hpc.toml", &text);
    eval(&sandbox, include_str!("programs/profile_version_1.m"));
    let shown = sandbox.run("profile show");
    let windows = format!("\u{feff}{}", text.replace('\n', " \r\n\r\n"));
    let lower =
        text.replace("Type = \"Slurm", "type = \"slurm").replace("NumWorkers", "numworkers");
    for variant in [&windows, &lower, &text.replace("\"1:30:00\"", "01:30:00"), &shown] {
        sandbox.write("state/profiles/hpc.toml", variant);
        assert_eq!(
            sandbox.run("profile show HPC"),
            shown.replace("1:30:00", if variant.contains("01:") { "01:30:00" } else { "1:30:00" })
        );
    }
}

#[test]
fn a_mistake_has_its_line_and_the_nearest_key() {
    let (sandbox, text) = (Sandbox::new(), version_1("profiles/hpc.toml"));
    for (right, wrong, id, line, hint) in [
        ("SubmitArguments", "SubmitArgs", "unknownKey", 6, "Did you mean 'SubmitArguments'?"),
        ("WallTime", "WalTime", "unknownKey", 14, "Did you mean 'WallTime'?"),
        ("Queue", "ClusterParhive", "unknownKey", 13, "must stand above"),
        ("1:30:00", "1:30", "invalidValue", 14, "hours:minutes:seconds"),
        ("Slurm", "Slurn", "unknownType", 2, "Did you mean 'Slurm'?"),
        ("new'", "new", "invalidValue", 6, "never closed"),
        ("~/jobs", "jobs", "invalidValue", 5, "current folder"),
        ("version = 1", "version = 2", "profile:version", 1, "Upgrade"),
    ] {
        sandbox.write("new.toml", text.replace(right, wrong));
        let output = sandbox.fail("profile import new.toml", id);
        assert!(
            output.contains(&format!("new.toml:{line}: ")) && output.contains(hint),
            "{output}"
        );
    }
    assert_eq!(sandbox.run("profile list").lines().count(), 2);
}

#[test]
fn profiles_are_saved_chosen_handed_out_and_hidden_by_the_users_own() {
    let sandbox = Sandbox::new();
    sandbox.write("site/profiles/hpc.toml", "Type = 'LSF'\nNumWorkers = 9\nMemoryPerTask = '1G'");
    sandbox.write("site/default-profile.toml", "Name = 'hpc'");
    eval(&sandbox, include_str!("programs/save_profiles.m"));
    eval(
        &sandbox,
        "assert({defaultParallelConfig(), gcp().NumWorkers, gcp().NumThreads}, {'Süd 1', 1, 2});
         assert({parallel.importProfile('out'), parallel.importProfile('out.toml')}, {'out', 'out_Import'});
         c = parcluster('out');
         assert({c.Type, c.NumWorkers, createJob(c).MemoryPerTask}, {'LSF', 5, createJob(parcluster('hpc')).MemoryPerTask});
         assert(createJob(c).MemoryPerTask >= 1e9);",
    );
    assert!(fs::read_to_string(sandbox.path("site/profiles/hpc.toml")).unwrap().contains('9'));
    result_of(sandbox.parhive().args(["profile", "delete", "Süd 1"]));
    assert_eq!(sandbox.run("profile default"), "local\n");
    sandbox.fail("profile delete local", "profile:notOwn");
    sandbox.fail("pause --cluster out", "cluster:unsupported");
}

#[test]
fn an_export_holds_no_secret() {
    let lab = crate::lab::Lab::new(&[]);
    lab.run("profile export Lab lab.toml");
    let credentials = fs::read_dir(lab.sandbox.path("state/credentials")).unwrap().next().unwrap();
    let credentials = fs::read_to_string(credentials.unwrap().path()).unwrap();
    let token = credentials.split('"').nth(1).unwrap();
    assert!(token.len() == 64 && !lab.lines_of("lab.toml").concat().contains(token));

    lab.sandbox.write(
        "state/profiles/own.toml",
        "Type = 'Slurm'\nSetupLines = ['module load octave', 'export API_TOKEN=hush', 'DB_PASS=hush']
         SubmitArguments = '--comment=^Password^'\nAdditionalProperties.Password = 'hush'",
    );
    assert!(lab.start("profile export own copy").succeed().contains("leaves out"));
    let exported = lab.lines_of("copy.toml").concat();
    assert!(exported.contains("module load octave") && !exported.contains("hush"), "{exported}");
    lab.fail("manager start --name own --listen 127.0.0.1:0", "profile:exists");
}

#[test]
fn a_cluster_takes_what_old_programs_set_and_refuses_the_rest() {
    eval(&Sandbox::new(), include_str!("programs/legacy_cluster_properties.m"));
}
