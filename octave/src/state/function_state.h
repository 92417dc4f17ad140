// What a function's statements do to its global and persistent variables, and the calls that are
// running. `state.rs` in the parfor crate finds the facts.
#pragma once

#include "interp/active_call.h"
#include "state/state_place.h"

#include <set>
#include <unordered_map>

namespace parhive {

bool lists(const rust::Vec<rust::String> &names, std::string_view name);
inline bool is_cache(ffi::Fill fill) {
  return fill == ffi::Fill::Cache || fill == ffi::Fill::Table;
}

class FunctionState {
public:
  // `globals` are declared for the function by other code.
  FunctionState(octave_user_function &function, const rust::Vec<rust::String> &globals);
  // Null for Octave's own functions, whose state is each process's own.
  static FunctionState *of(octave_user_function &function);

  const ffi::StatementFacts *facts_of(const octave::tree_statement *statement) const {
    const auto found = statements.find(statement);
    return found == statements.end() ? nullptr : found->second;
  }
  // Whether the facts cover every use of what this declares. A script's or `eval`'s are not known.
  bool covers(const octave::tree_command &declaration) const {
    return !has_nested && declarations.count(&declaration) > 0;
  }
  std::string persistent_key(const std::string &name) const {
    return state_key(StateKind::Persistent, name + end_of_keys);
  }
  StatePlace persistent(const std::string &name) const;
  bool is_private(const std::string &name) const { return lists(facts.private_names, name); }
  bool is_only_set_up(const std::string &name) const { return lists(facts.only_set_up, name); }

  std::vector<std::string> persistents;
  bool has_fills = false;
  // On a client: how often each statement of a set-up has run, and the declarations that have.
  mutable std::unordered_map<const ffi::StatementFacts *, std::uint64_t> set_ups;
  std::set<const octave::tree_command *> declared;

private:
  WeakScope scope;
  std::string end_of_keys;
  ffi::FunctionFacts facts;
  std::unordered_map<const octave::tree_statement *, const ffi::StatementFacts *> statements;
  std::set<const octave::tree_command *> declarations;
  bool has_nested;
};

} // namespace parhive
