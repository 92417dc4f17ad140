// The one Octave type that carries arrays of parhive's objects, whatever their class. A classdef
// class could not: Octave cannot loop over, concatenate or shrink arrays of those.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

void register_object_type();
bool is_parhive_object(const octave_value &value);

void push_objects(ffi::Value &into, const octave_value &objects);
octave_value objects_of(const ffi::Value &value, const dim_vector &shape);
octave_value concatenate_objects(int dimension, const octave_value_list &arrays);

// Each item stands for one object, and means nothing outside such an array.
const Cell &items_of(const octave_value &objects);
octave_value make_objects(const std::string &class_name, const Cell &items);

// A struct for each object, from which `revive` makes it again in any process.
Cell snapshots(const octave_value &objects);
octave_value revive(const std::string &class_name, const Cell &snapshots);

} // namespace parhive
