#!/usr/bin/env bash
# In a Debian with Octave and its compiler, as root: takes the steps with which the Octave Packages index checks an entry.
set -eux
cd /test
field() { sed -n "/^versions:/,\$ s/^[- ] $1: \"\\(.*\\)\"/\\1/p" parhive.yaml; }

url=$(field url)
archive=${url##*/}
echo "$(field sha256)  $archive" | sha256sum --check
octave --no-gui --no-history --quiet --eval "
  tic; pkg install $archive; toc
  assert(pkg('list', 'parhive'){1}.version, '$(field id)');
  pkg load parhive
  pkg unload parhive
  pkg test parhive
  pkg uninstall parhive
  assert(isempty(pkg('list')));" | tee tested
grep -Eq '^ +PASS +5$' tested
grep -Eq '^ +FAIL +0$' tested
