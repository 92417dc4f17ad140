#!/usr/bin/env bash
# Installs parhive for one user, in one WAY, uses it and removes it. The files are in the folder above.
# Usage: user.sh prebuilt|source|clone VERSION
set -euxo pipefail
run() { "$OCTAVE" --no-gui --no-history --quiet --eval "$1"; }

time case $1 in
prebuilt)
  run "pkg install -local ../parhive-$2.tar.gz" 2>&1 | tee installed
  if grep -i warning installed; then exit 1; fi
  ;;
source) run "pkg install -local ../parhive-$2-src.tar.gz" ;;
clone) git clone --quiet "file://$(dirname "$HOME")/parhive.git" ../clone && make -C ../clone install OCTAVE="$OCTAVE" ;;
esac
bash ../use.sh
if [ "$1" = clone ]; then make -C ../clone uninstall OCTAVE="$OCTAVE"; else run 'pkg uninstall -local parhive'; fi
# Workers end a moment after their node.
env -u HOME timeout 20 sh -c "while grep -lszx 'HOME=$HOME' /proc/[0-9]*/environ | grep -qvE '^/proc/($$|$PPID)/'; do sleep 0.1; done"
