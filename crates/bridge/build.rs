//! Generates and compiles the C++ side of each bridge that `include/bridges.h` lists.

fn main() {
    let sources = include_str!("include/bridges.h")
        .lines()
        .filter_map(|line| line.strip_prefix("#include \"bridge/")?.strip_suffix(".h\""));
    cxx_build::CFG.include_prefix = "bridge";
    cxx_build::bridges(sources).std("c++17").compile("parhive-bridge-glue");
    println!("cargo::rerun-if-changed=include");
}
