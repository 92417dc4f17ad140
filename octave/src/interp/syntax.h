// Hands Octave's parse trees to Rust. `Kind` in the parfor crate describes the nodes.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

// Null for a script or anything else.
inline octave_user_function *as_function(octave_base_value *code) {
  return dynamic_cast<octave_user_function *>(code);
}

using Tree = rust::Box<ffi::Tree>;

// Thrown when a loop cannot run in parallel. The reason ends with what to do about it.
struct Refusal {
  std::string reason;
};

Tree tree_of_command(octave::tree_command &command);
Tree tree_of_anonymous(octave_user_function &function);
Tree tree_of_name(const std::string &name);
// `statements` gets each statement, by the number of nodes that come before its own.
Tree tree_of_function(octave_user_function &function,
                      std::map<std::size_t, octave::tree_statement *> &statements);
// A block of `primary` and its subfunctions, each with its nested functions.
Tree tree_of_file(octave_user_function &primary);

// The code around `loop`, in which that is a `ThisLoop`. With no `loop`, the code comes after one.
Tree tree_around(octave::tree_statement_list &code, const octave::tree_command *loop);
Tree tree_around(octave_user_function &function, const octave::tree_command *loop);

bool contains(octave::tree_statement_list *code, const octave::tree_command &loop);

} // namespace parhive
