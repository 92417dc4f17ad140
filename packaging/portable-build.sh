#!/usr/bin/env bash
# Builds Rust's part in CARGO_TARGET_DIR against an old C library, and checks that it needs no newer one.
set -euo pipefail

glibc=2.17
# The static library holds some C++, which the user's libstdc++ must be new enough for.
gcc=9
machine=$(uname -m)
platform=linux-${machine/x86_64/64}
tools=${XDG_CACHE_HOME:-$HOME/.cache}/parhive-ci/gcc-$gcc-glibc-$glibc
built=$CARGO_TARGET_DIR/release

if [ ! -e "$tools/complete" ]; then
  echo "Unpacking GCC $gcc for glibc $glibc in $tools"
  rm -rf "$tools"
  micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
    "gxx_impl_$platform=$gcc" "sysroot_$platform=$glibc"
  touch "$tools/complete"
fi

export CC=$tools/bin/$machine-conda-linux-gnu-gcc CXX=$tools/bin/$machine-conda-linux-gnu-g++
env "CARGO_TARGET_${machine^^}_UNKNOWN_LINUX_GNU_LINKER=$CC" cargo build --release --locked --workspace "$@"
# conda's compiler adds its own folder of libraries.
patchelf --remove-rpath "$built/parhive"

# A static library's symbols get their versions only when it is linked.
"$CXX" -shared -Wl,--whole-archive "$built/libparhive_bridge.a" -Wl,--no-whole-archive \
  -pthread -ldl -lrt -lutil -o "$built/bridge.so"
needed=$(nm --dynamic --undefined-only --demangle "$built/parhive" "$built/bridge.so" | sed -n 's/^ *U //p')

newest=$(grep -o '@GLIBC_[0-9.]*' <<<"$needed" | sort -V | tail -1)
if ! printf '%s\n' "$newest" "@GLIBC_$glibc" | sort -V -C; then
  echo "The build needs ${newest#@}, and the archive promises glibc $glibc. Remove $CARGO_TARGET_DIR and try again." >&2
  exit 1
fi
# The .oct file defines those of parhive.
if grep -v -e @ -e 'parhive::' <<<"$needed" >&2; then
  echo "The build needs the symbols above, which glibc $glibc and GCC $gcc lack." >&2
  exit 1
fi
echo "Linux on $machine with glibc $glibc or later" | tee "$built/platform"
