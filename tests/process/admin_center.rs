//! `parhive admin`. The page's own tests are in `web/tests`.

use std::os::unix::fs::PermissionsExt;

use crate::batch::Batch;
use crate::lab::Lab;
use crate::prerequisites::{require, require_programs};
use crate::sandbox::{Running, Sandbox, from_make, output_of, repository};
use crate::user::{User, result_of, until};

#[test]
fn the_page_works_in_a_browser() {
    require_programs(&["chromium", "npm"]);
    let (sandbox, web) = (Sandbox::new(), repository().join("web"));
    let bin = from_make("PARHIVE_TEST_HOME").join("bin");
    let program = web.join("node_modules/.bin/playwright");
    require("Playwright in web/node_modules", program.exists());
    let mut playwright = sandbox.command(program);
    playwright.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    let output = output_of(playwright.arg("test").current_dir(web));
    assert!(output.contains("every operation") && !output.contains("skipped"), "{output}");
}

#[test]
fn one_server_serves_each_cluster_and_its_token_is_in_no_command_line() {
    let lab = Lab::new(&[]);
    let url = lab.run("admin --print-url");
    let token = url.trim().split_once("/#token=").unwrap().1;
    let mut alias = lab.sandbox.command(from_make("PARHIVE_TEST_HOME").join("bin/admincenter"));
    let browser = lab
        .sandbox
        .write("browser", "#!/bin/sh\necho \"$(cat \"$1\") $(stat -c %a \"$1\")\" > opened");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o700)).unwrap();
    assert_eq!(result_of(alias.env("BROWSER", browser)), url);
    until("a browser opens a private file", || {
        lab.lines_of("opened").iter().any(|it| it.contains(token) && it.ends_with(" 600"))
    });

    lab.fail("admin --port 1", "admin:alreadyRunning");
    let port = url.split(['/', ':']).nth(4).unwrap();
    lab.fail(&format!("admin --cluster local --port {port}"), "admin:cannotListen");
    lab.fail("admin --cluster Nowhere", "unknownProfile");
    lab.run("admin --stop");

    let mut server = Running::start(&mut lab.typed("admin --foreground"));
    server.wait_for("listens at");
    assert!(!lab.run("admin --print-url").contains(token) && !server.output().contains("token"));
    lab.run("admin --stop");
    server.succeed();
}

#[test]
fn a_schedulers_jobs_and_pools_show_their_workers() {
    require_programs(&["curl"]);
    let batch = Batch::start("Slurm");
    batch.profile("site", "");
    let output = batch.eval(include_str!("programs/admin_center_on_scheduler.m"));
    assert!(output.ends_with("done\n"), "{output}");
}
