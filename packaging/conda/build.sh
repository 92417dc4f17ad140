#!/usr/bin/env bash
set -euo pipefail

scripts/check-octave "$PREFIX/bin/octave"
# Cargo's profile chooses how far SQLite and the other C is optimised.
export CFLAGS=${CFLAGS//-O2/}
env "CARGO_TARGET_$(uname -m | tr '[:lower:]' '[:upper:]')_UNKNOWN_LINUX_GNU_LINKER=$CC" \
  cargo build --release --locked --workspace
make -j "$CPU_COUNT" -f octave/build.mk site OCTAVE="$PREFIX/bin/octave" STAGE=build/site LIB=lib

cp -a build/site/. "$PREFIX"
cp build/site/share/doc/parhive/NOTICES .
install "$RECIPE_DIR/post-link.sh" "$PREFIX/bin/.parhive-post-link.sh"
install "$RECIPE_DIR/pre-unlink.sh" "$PREFIX/bin/.parhive-pre-unlink.sh"
