// Seeds Octave's random generators: from entropy in a new worker, and for each iteration of a loop.
#pragma once

#include "state/random_streams.h"

namespace parhive {

// A new worker needs this, since it inherits the fork server's generator states.
void seed_from_entropy();

// Gives each iteration random numbers that depend only on `seed` and the iteration. The destructor
// restores the generators.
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

// Seeds each iteration from the loop's `Seed`, or from the keys if that is negative.
class IterationStreams {
public:
  IterationStreams(double seed, const StreamKeys &keys);

  void begin(double iteration) { seeds ? seeds->begin(iteration) : derived->begin(iteration); }
  GeneratorMask take_drawn() { return derived ? std::exchange(derived->drawn, 0) : 0; }

private:
  std::optional<IterationSeeds> seeds;
  std::optional<DerivedStreams> derived;
};

} // namespace parhive
