// Detects whether a value has changed. Octave copies a shared value before it writes to it, so
// while a reference is held, only handle objects can change in place.
#pragma once

#include "codec/codec.h"

namespace parhive {

// Lists each object once, in the same order for a value and for its copy in another process.
std::vector<octave::cdef_object> handle_objects_in(const octave_value &value);

inline bool is_identical(const octave_value &one, const octave_value &other) {
  return one.is_copy_of(other) || (one.is_undefined() && other.is_undefined());
}
// Whether they have the same class, size and content.
bool is_equal(const octave_value &one, const octave_value &other);
inline bool is_unset(const octave_value &value) {
  return value.is_undefined() ||
         (!value.isobject() && !value.is_classdef_object() && value.isempty());
}
// Whether the value is unset, or a flag that is false.
inline bool is_missing(const octave_value &value) {
  return is_unset(value) || (value.is_real_scalar() && value.double_value() == 0);
}
inline bool is_scalar_struct(const octave_value &value) {
  return value.isstruct() && value.numel() == 1;
}
// Estimates from a sample of a container's elements, so it is quick for any size.
std::size_t estimated_bytes(const octave_value &value);

class Snapshot {
public:
  explicit Snapshot(const octave_value &value = {});

  octave_value value;
  std::vector<octave::cdef_object> objects;

  bool matches(const octave_value &now) const {
    return is_identical(value, now) && objects_are_unchanged();
  }
  bool objects_are_unchanged() const;
  // Exchanges the objects' properties with those that are held here.
  void swap_properties();

private:
  std::vector<std::vector<std::pair<std::string, octave_value>>> properties;
};

} // namespace parhive
