# `make conda` builds this, and sets the version.
package:
  name: parhive
  version: ${{ env.get("PARHIVE_VERSION") }}

source:
  - path: ../..
  # As in the archive of sources, the page is bundled already.
  - path: ../../web/bundle
    target_directory: web/bundle
    use_gitignore: false

build:
  number: 0
  skip: not linux
  script: build.sh

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - rust >=1.95
    - make
  host:
    - octave
  run:
    # The .oct file uses more of the interpreter than its ABI covers, so it fits one version alone.
    - ${{ pin_compatible("octave", upper_bound="x.x.x") }}

tests:
  - script:
      - parhive --version
      - octave-cli --norc --no-history --eval "pkg load parhive; assert (test (fullfile (pkg ('list', 'parhive'){1}.dir, 'installation-tst')))"

about:
  summary: Parallel computing for GNU Octave
  description: >-
    Runs unmodified parfor loops and spmd blocks on every core, on a lab's machines, or under a scheduler.
  license: GPL-3.0-or-later
  license_file:
    - COPYING
    - NOTICES
