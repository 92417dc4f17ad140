// The Octave value type for arrays of parhive's objects, whatever their class. A classdef class
// would not do: Octave cannot loop over, concatenate or shrink classdef arrays.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

void register_object_type();
bool is_parhive_object(const octave_value &value);

void push_objects(ffi::Value &into, const octave_value &objects);
octave_value objects_of(const ffi::Value &value, const dim_vector &shape);
octave_value concatenate_objects(int dimension, const octave_value_list &arrays);

// Each item is an opaque reference to one object, and is valid only inside an object array.
const Cell &items_of(const octave_value &objects);
octave_value make_objects(const std::string &class_name, const Cell &items);

// Returns a struct for each object, from which `from_snapshots` rebuilds it in any process.
Cell snapshots(const octave_value &objects);
octave_value from_snapshots(const std::string &class_name, const Cell &snapshots);

} // namespace parhive
