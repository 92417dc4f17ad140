#!/bin/sh
# Adds parhive to Octave's list of packages, a file that it shares with the others.
OCTAVE_HOME=$PREFIX "$PREFIX/bin/octave-cli" --norc --no-history --quiet --eval 'pkg rebuild -global'
