#!/usr/bin/env bash
# Lays out an installation for all users, from which the .deb and the conda package are made.
# Usage: OCTAVE=PROGRAM packaging/site.sh ARCHIVE RELEASE OCTAVES_ARCH STAGE LIB
set -euo pipefail
umask 022
archive=$1 release=$2 arch=$3 stage=$(realpath -m "$4") lib=$5
share=$stage/share
compiled=$stage/$lib/octave/packages/$release

mkdir -p "$compiled" "$stage/bin" "$share"/{octave/packages,doc/parhive} \
  "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}

# The list of packages is shared with others, so it is rebuilt on the user's machine.
list=$(mktemp -d)
trap 'rm -r "$list"' EXIT
ARCHIVE=$archive FOLDER=$share/octave/packages LIST=$list/packages "$OCTAVE" --norc --no-history --quiet --eval '
  pkg ("prefix", getenv ("FOLDER"), getenv ("FOLDER"));
  pkg ("local_list", getenv ("LIST"));
  pkg ("install", "-local", getenv ("ARCHIVE"));'
mv "$share/octave/packages/$release/$arch" "$compiled"

# The command's own path has no version in it, so links to it survive an upgrade.
parhive=$stage/bin/parhive
mv "$compiled/$arch/parhive" "$parhive"
ln -sr "$parhive" "$compiled/$arch"
for link in "$compiled/$arch"/bin/*; do
  [ "${link##*/}" = parhive ] || ln -s parhive "$stage/bin/${link##*/}"
done
strip --strip-debug "$parhive"

"$parhive" man-pages "$share/man/man1"
"$parhive" completions bash >"$share/bash-completion/completions/parhive"
"$parhive" completions zsh >"$share/zsh/site-functions/_parhive"
"$parhive" completions fish >"$share/fish/vendor_completions.d/parhive.fish"
cp -R README.md CHANGELOG.md SECURITY.md docs examples "$share/doc/parhive"
scripts/licences --notices >"$share/doc/parhive/NOTICES"
chmod -R u=rwX,go=rX "$stage"
