// The Octave value type of distributed and codistributed arrays, on the client and on workers.
#pragma once

#include "codec/codec.h"

namespace parhive {

rust::Vec<std::size_t> sizes_of(const dim_vector &dims);
octave_value_list values_of(ffi::Locals numbers);
bool keep_all(const octave_value_list &values, ffi::NewLocals &into);

// Every array operation enters Rust through this function.
octave_value_list call_array(const std::string &function, const octave_value_list &arguments,
                             int outputs = 1);

class ArrayValue : public octave_base_value {
public:
  // On a worker, its local part. On the client, a Composite that holds each worker's `ArrayValue`.
  octave_value part;
  // An empty array of the elements' type.
  octave_value prototype;
  // The full value. It is defined only for an array of at most one element.
  octave_value whole;
  dim_vector size;
  std::size_t axis = 0;
  std::vector<std::size_t> partition;
};

const ArrayValue *as_array(const octave_value &value);
bool is_distributed(const octave_value &value);
inline bool is_codistributed(const octave_value &value) {
  return as_array(value) && !is_distributed(value);
}

// Writes everything but the part. `read_array` builds the client's value from that.
void write_array(const ArrayValue &array, Encoder &out);
octave_value read_array(Decoder &in, const octave_value &composite);

} // namespace parhive
