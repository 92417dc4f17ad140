// On a worker, a sliced variable is a window: it takes the subscripts of the whole array, reads
// from the chunk's part of it, and notes assignments for the client.
#pragma once

#include "parfor/assignments.h"

namespace parhive {

void register_window_type();

// What an iteration can learn of the whole array from its own part: class, sizes and fields. If
// earlier iterations change this, a worker that began before they ended has read something else.
std::string outline(const ffi::Slice &slice, const octave_value &array);

class Window {
public:
  // `in` is null for a slice that is not read. `index` follows the loop variable.
  Window(const ffi::Slice &slice, Decoder *in, const double &index, bool ascends);

  // The value for the variable. It must not be used once this window has gone.
  octave_value variable();
  void write_results(Encoder &out) const;

private:
  friend class WindowValue;

  const ffi::Slice &slice;
  const std::string name;
  const double &index;
  // Each iteration's subscript is 1 more than that of the one before.
  bool ascends;
  octave_value part;
  dim_vector whole{0, 0};
  // The subscript of the part's first element in the whole.
  double origin = 1;
  // Those of all its elements, rising, unless they are consecutive.
  NDArray places;
  AssignmentLog log;
  std::string outline_as_seen;

  Links localised(const Links &links) const;
  octave_value_list read(const std::string &type, const Links &links, int outputs);
  void assign(const std::string &type, const Links &links, const octave_value &value);
  void explain_bounds(const octave_value_list &subscripts) const;
};

} // namespace parhive
