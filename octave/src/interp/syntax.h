// Exports Octave's parse trees to Rust. `Kind` in the parfor crate describes the nodes.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

// Returns null for a script, or anything else that is not a user function.
inline octave_user_function *as_function(octave_base_value *code) {
  return dynamic_cast<octave_user_function *>(code);
}

using Tree = rust::Box<ffi::Tree>;

// Thrown when code cannot run in parallel, or a value cannot be sent. The reason ends with advice
// for the user.
struct Refusal {
  std::string reason;
};

Tree tree_of_command(octave::tree_command &command);
Tree tree_of_anonymous(octave_user_function &function);
Tree tree_of_name(const std::string &name);
// Also fills `statements`, which maps the preorder index of each statement's node to the statement.
Tree tree_of_function(octave_user_function &function,
                      std::map<std::size_t, octave::tree_statement *> &statements);
// A block of `primary` and its subfunctions, each with its nested functions.
Tree tree_of_file(octave_user_function &primary);

// The surrounding code, with a `ThisLoop` node in place of `loop`. If `loop` is null, that node
// comes first.
Tree tree_around(octave::tree_statement_list &code, const octave::tree_command *loop);
Tree tree_around(octave_user_function &function, const octave::tree_command *loop);

bool contains(octave::tree_statement_list *code, const octave::tree_command &loop);

} // namespace parhive
