// Octave's random generators, of which there is one for each distribution.
#pragma once

#include "bridge.h"

namespace parhive {

// A fork inherits the template's states.
void seed_from_entropy();

// While it lives, each iteration of a loop may get numbers that depend only on `seed` and itself.
class IterationSeeds {
public:
  explicit IterationSeeds(double seed);
  ~IterationSeeds();
  IterationSeeds(const IterationSeeds &) = delete;
  IterationSeeds &operator=(const IterationSeeds &) = delete;

  void begin(double iteration) const;

private:
  double seed;
  octave_value_list before;
};

} // namespace parhive
