# conda-forge's own pinning takes the place of this file in a feedstock.
c_compiler_version: ["14"]
cxx_compiler_version: ["14"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.17"]
octave: ["10.3"]
