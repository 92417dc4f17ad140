// The values of a loop's variable.
#pragma once

#include "codec/codec.h"

namespace parhive {

// The values are distinct integers. Iterations are numbered from 0.
class Iterations {
public:
  // Throws a `Refusal` unless the range is a row of distinct integers.
  explicit Iterations(octave_value range);
  Iterations() = default;

  // See `codec/message.h`.
  template <class Self, class Io> static void fields(Self &self, Io &io) {
    io.number(self.count);
    io.value(self.first);
    io.value(self.step);
    io.borrowed(self.listed);
    io.value(self.zero);
  }

  std::uint64_t count = 0;
  double first = 0;
  // 0 unless the values are evenly spaced.
  double step = 1;
  // All the values; empty if they are evenly spaced.
  NDArray listed;

  bool is_consecutive() const { return std::abs(step) == 1; }
  double value_of(std::uint64_t iteration) const {
    return step == 0 ? listed.xelem(static_cast<octave_idx_type>(iteration))
                     : first + step * static_cast<double>(iteration);
  }
  // Like `value_of`, but converted to the range's class.
  octave_value variable_at(std::uint64_t iteration) const;
  NDArray values(std::uint64_t from, std::uint64_t how_many) const;
  double largest() const;

private:
  octave_value zero;
};

bool are_distinct_integers(const NDArray &values);

} // namespace parhive
