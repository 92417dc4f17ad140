#include "ffi/kept_values.h"

#include <unordered_map>

namespace parhive {
namespace {

// Leaked on purpose: a static destructor would run after the interpreter is gone.
auto &values = *new std::unordered_map<std::uint64_t, octave_value>;

} // namespace

std::uint64_t keep(const octave_value &value) {
  static std::uint64_t last = 0;
  values.emplace(++last, value);
  return last;
}

bool is_kept(std::uint64_t number) { return values.count(number) > 0; }

octave_value &kept(std::uint64_t number) { return values.at(number); }

octave_value take_kept(std::uint64_t number) { return std::move(values.extract(number).mapped()); }

void release_dropped_values() {
  // Guards against recursion: a value may hold objects that hold values, in a chain of any length.
  static bool is_dropping = false;
  if (!is_interpreter_thread() || is_dropping)
    return;
  const octave::unwind_protect_var<bool> dropping(is_dropping, true);
  for (auto numbers = ffi::take_dropped_values(); !numbers.empty();
       numbers = ffi::take_dropped_values())
    for (const std::uint64_t number : numbers)
      // The destructor may run the user's code, so the value leaves the map first.
      const auto gone = values.extract(number);
}

} // namespace parhive
