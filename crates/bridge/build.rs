fn main() {
    cxx_build::CFG.include_prefix = "bridge";
    cxx_build::bridge("src/ffi.rs").std("c++17").compile("parhive-bridge-glue");
    println!("cargo::rerun-if-changed=src/ffi.rs");
    println!("cargo::rerun-if-changed=include");
}
