// The one Octave type that carries arrays of parhive's objects, whatever their class. A classdef
// class could not: Octave cannot loop over, concatenate or shrink arrays of those.
#pragma once

#include "bridge.h"

namespace parhive {

void register_object_type();
bool is_parhive_object(const octave_value &value);

// Calls the Rust side of a public function.
octave_value_list call_public(const std::string &function, const octave_value_list &arguments);
octave_value concatenate_objects(int dimension, const octave_value_list &arrays);

// A struct of properties for each object, and read-only objects made from such structs.
Cell properties_of_each(const octave_value &objects);
octave_value records(const std::string &class_name, const Cell &properties);

} // namespace parhive
