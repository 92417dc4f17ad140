// On a worker, a sliced variable is a proxy. It accepts the subscripts of the whole array, reads
// from the chunk's part of it, and logs assignments for the client.
#pragma once

#include "parfor/assignments.h"

namespace parhive {

void register_slice_proxy_type();

// Describes what an iteration can observe of the whole array: its class, sizes and fields. If
// earlier iterations change that, a chunk that started before they ended has read an outdated form.
std::string form_signature(const ffi::Slice &slice, const octave_value &array);

class SliceProxy {
public:
  // `in` is null for a slice that is not read. `index` refers to the loop variable's current value.
  SliceProxy(const ffi::Slice &slice, Decoder *in, const double &index, bool ascends);

  // Returns the value to assign to the sliced variable. It must not outlive this proxy.
  octave_value variable();
  void write_results(Encoder &out) const;
  // The signature of the form that a failed chunk has read or assigned into, or else empty.
  std::string form_relied_on() const;

private:
  friend class SliceProxyValue;

  const ffi::Slice &slice;
  const std::string name;
  const double &index;
  // Whether the subscript grows by exactly 1 from each iteration to the next.
  bool ascends;
  octave_value part;
  dim_vector whole{0, 0};
  // The subscript, in the whole array, of the part's first element.
  double origin = 1;
  // The subscripts of all the part's elements, in ascending order; empty if they are consecutive.
  NDArray positions;
  AssignmentLog log;
  std::string signature_as_read;
  bool was_assigned = false;

  IndexChain to_local_subscripts(const IndexChain &index_chain) const;
  octave_value_list read(const std::string &type, const IndexChain &index_chain, int outputs);
  void assign(const std::string &type, const IndexChain &index_chain, const octave_value &value);
  void explain_bounds(const octave_value_list &subscripts) const;
};

} // namespace parhive
