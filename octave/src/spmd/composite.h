// Indexing of Composites. A Composite is an object array with an entry for each worker.

#pragma once

#include "api/object_array.h"

namespace parhive {

constexpr const char *composite_class = "Composite";

inline bool is_composite(const octave_value &value) {
  return is_parhive_object(value) && value.class_name() == composite_class;
}
// Raises an error if the value is a Composite, which cannot be an element of an array.
void refuse_composite(const octave_value &value);

// Such as "3x4 double"; empty for an undefined value.
std::string outline_of(const octave_value &value);

octave_value_list index_composite(const Cell &entries, const std::string &type,
                                  const std::list<octave_value_list> &index_chain, int outputs);
// Returns a new Composite.
octave_value assign_to_composite(Cell entries, const std::string &type,
                                 const std::list<octave_value_list> &index_chain,
                                 const octave_value &given);

} // namespace parhive
