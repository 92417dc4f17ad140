#include "ffi/kept.h"

#include <unordered_map>

namespace parhive {
namespace {

// It outlives the interpreter, so it is never destroyed.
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

void drop_unwanted() {
  // A value may hold objects that hold values, and so on along a chain of any length.
  static bool is_dropping = false;
  if (!is_interpreter_thread() || is_dropping)
    return;
  const octave::unwind_protect_var<bool> dropping(is_dropping, true);
  for (auto numbers = ffi::take_unwanted(); !numbers.empty(); numbers = ffi::take_unwanted())
    for (const std::uint64_t number : numbers)
      // Its destructor runs once it is out of the map, and may be the user's code.
      const auto gone = values.extract(number);
}

} // namespace parhive
