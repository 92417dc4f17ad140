#!/usr/bin/env bash
# Uses the installed parhive as a user would: the package's own tests, then a cluster with its Admin Center.
# It leaves that cluster running, with a job, for the removal to deal with.
set -eux
run() { "${OCTAVE:-octave}" --no-gui --no-history --quiet --eval "$1"; }

run 'pkg test parhive' | tee tested
grep -Eq '^ +PASS +5$' tested
grep -Eq '^ +FAIL +0$' tested
run "pkg load parhive
  for line = {'manager start --name Lab --listen 127.0.0.1:0 --detach', 'node start --workers 2 --detach', ...
              'admin --print-url', 'submit sleep 1000'}
    assert(system(['parhive ' line{1} ' >/dev/null']), 0);
  end
  job = batch(parcluster('Lab'), @getuid, 1); wait(job); assert(fetchOutputs(job){1} > 0);"
