// The client's side of a sliced variable. `window.cc` reads what this writes.
#pragma once

#include "parfor/iterations.h"

namespace parhive {

class SliceCutter {
public:
  // Throws a `Refusal` if two iterations would have the same subscript.
  SliceCutter(const ffi::Slice &slice, const Iterations &iterations);

  const ffi::Slice &slice;

  double subscript_of(std::uint64_t iteration) const;
  // The largest subscript, but for the slice's offset.
  double largest() const;
  // Writes the part of `whole` that these iterations touch.
  void write(Encoder &out, const octave_value &whole, std::uint64_t first,
             std::uint64_t count) const;
  // `whole` as the first iteration will leave it, as far as fields go.
  octave_value with_set_fields(const octave_value &whole) const;

private:
  const Iterations &iterations;
  // For each iteration, if the subscript is looked up.
  NDArray looked_up;
};

} // namespace parhive
