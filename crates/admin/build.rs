//! Bundles the page. esbuild is one executable, so this needs no Node.js.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=../../web/src");
    let out = std::env::var("OUT_DIR").expect("Cargo sets this");
    let mut esbuild = Command::new("esbuild");
    esbuild.current_dir("../../web").args(["src/page.tsx", "src/page.css", "--bundle", "--minify"]);
    esbuild.args(["--target=es2020", "--log-level=warning", &format!("--outdir={out}")]);
    match esbuild.status() {
        Ok(status) if status.success() => {}
        Ok(_) => println!("cargo::error=the page in web/src cannot be bundled"),
        Err(cause) => {
            println!("cargo::error=esbuild cannot be run: {cause}. Install it, or run make.")
        }
    }
}
