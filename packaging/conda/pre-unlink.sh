#!/bin/sh
# Takes parhive off Octave's list of packages. `pkg uninstall` would stop running jobs, even for an upgrade.
OCTAVE_HOME=$PREFIX "$PREFIX/bin/octave-cli" --norc --no-history --quiet --eval '
  load (pkg ("global_list"), "global_packages");
  global_packages(cellfun (@(it) strcmp (it.name, "parhive"), global_packages)) = [];
  save (pkg ("global_list"), "global_packages");'
