// Octave's random generators, of which there is one for each distribution.
#pragma once

#include "state/random_streams.h"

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

// An iteration's numbers: by the loop's `Seed` unless that is negative, and otherwise by the keys.
class IterationStreams {
public:
  IterationStreams(double seed, const StreamKeys &keys);

  void begin(double iteration) { seeds ? seeds->begin(iteration) : derived->begin(iteration); }
  Generators take_drawn() { return derived ? std::exchange(derived->drawn, 0) : 0; }

private:
  std::optional<IterationSeeds> seeds;
  std::optional<DerivedStreams> derived;
};

} // namespace parhive
