// Gives each iteration, future, block and task random numbers that depend only on the client's
// generators. Octave has one generator for each distribution.
#pragma once

#include "codec/codec.h"

#include <array>

namespace parhive {

constexpr const char *generator_names[] = {"rand", "randn", "rande", "randg", "randp"};
constexpr std::size_t generator_count = std::size(generator_names);
// A bit for each generator.
using Generators = unsigned;

// From now on, every use of a generator passes through here.
void watch_generators();

struct StreamKeys {
  std::array<std::uint64_t, generator_count> keys{};
  // Each changes when the client seeds that generator.
  std::array<std::uint64_t, generator_count> seedings{};

  // These change with the client's streams, and with `count_call`.
  static StreamKeys current();
  // For work that the client does not follow to its end, so it cannot know whether that draws.
  static StreamKeys for_call();
  octave_value to_value() const;
  static StreamKeys from_value(const octave_value &value);
};

// Both give the next work other keys. The first leaves the client's own numbers as they are.
void count_call();
void advance_streams(Generators drawn);
// What `command` seeds does not count as the program's seeding, which ends workers' own streams.
void run_keeping_seedings(const std::function<void()> &command);

// While it lives, a generator is seeded from the keys at its first use after each `begin`.
class DerivedStreams {
public:
  // If the code `may_keep` what it seeds, that stream is used until the client seeds its own.
  explicit DerivedStreams(const StreamKeys &keys, bool may_keep = false);
  ~DerivedStreams();
  DerivedStreams(const DerivedStreams &) = delete;
  DerivedStreams &operator=(const DerivedStreams &) = delete;

  void begin(double index) {
    this->index = index;
    pending = derived;
  }

  Generators drawn = 0;

  // For the generators' wrappers.
  struct Saved;
  void before_use(std::size_t generator);
  void before_seeding(std::size_t generator);
  void exchange_states();
  void keep_seeded_since(std::uint64_t seeding);

private:
  const StreamKeys keys;
  const bool may_keep;
  DerivedStreams *const outer;
  Generators derived = 0, pending = 0;
  double index = 0;
  // The process's own states, of the generators that have been used.
  std::vector<Saved> saved;

  void save(std::size_t generator);
  void keep_seeded();
};

// Runs `work` on the process's own streams. If it `may_keep` what it seeds, those are used from
// then on.
void with_own_streams(const std::function<void()> &work, bool may_keep = false);

} // namespace parhive
