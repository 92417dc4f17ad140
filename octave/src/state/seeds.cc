#include "state/seeds.h"

#include "interp/builtins.h"

#include <random>

namespace parhive {
namespace {

// The key's last element differs for each generator.
void seed_all(ColumnVector key) {
  for (const char *generator : generator_names) {
    key(key.numel() - 1)++;
    call_builtin(generator, ovl("state", key));
  }
}

} // namespace

void seed_from_entropy() {
  std::random_device entropy;
  ColumnVector key(9, 0);
  std::generate_n(key.fortran_vec(), key.numel() - 1, std::ref(entropy));
  run_keeping_seedings([&] { seed_all(key); });
}

IterationSeeds::IterationSeeds(double seed) : seed(seed) {
  for (const char *generator : generator_names)
    before.append(call_builtin(generator, ovl("state"), 1));
}

IterationSeeds::~IterationSeeds() {
  for (octave_idx_type k = 0; k < before.length(); k++)
    query_builtin(generator_names[k], ovl("state", before(k)), 0);
}

void IterationSeeds::begin(double iteration) const {
  const auto bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(iteration));
  ColumnVector key(5, 0);
  key(0) = seed;
  key(1) = static_cast<std::uint32_t>(bits);
  key(2) = static_cast<std::uint32_t>(bits >> 32);
  seed_all(key);
}

IterationStreams::IterationStreams(double seed, const StreamKeys &keys) {
  if (seed >= 0)
    seeds.emplace(seed);
  else
    derived.emplace(keys);
}

} // namespace parhive
