// What a function's statements do to its global and persistent variables. `state.rs` in the parfor
// crate does the analysis.
#pragma once

#include "interp/active_call.h"
#include "state/location.h"

#include <set>
#include <unordered_map>

namespace parhive {

bool contains_name(const rust::Vec<rust::String> &names, std::string_view name);
inline bool is_cache(ffi::LazyInit lazy_init) {
  return lazy_init == ffi::LazyInit::Cache || lazy_init == ffi::LazyInit::Table;
}

class FunctionState {
public:
  // `globals` are those that other code has declared for the function.
  FunctionState(octave_user_function &function, const rust::Vec<rust::String> &globals);
  // Returns null for Octave's own functions, whose state is private to each process.
  static FunctionState *of(octave_user_function &function);

  const ffi::StatementFacts *facts_of(const octave::tree_statement *statement) const {
    const auto found = statements.find(statement);
    return found == statements.end() ? nullptr : found->second;
  }
  // Whether the analysis covers every use of the declared variables. It does not cover a
  // declaration in a script or in `eval`.
  bool covers(const octave::tree_command &declaration) const {
    return !has_nested && declarations.count(&declaration) > 0;
  }
  std::string persistent_key(const std::string &name) const {
    return state_key(StateKind::Persistent, name + end_of_keys);
  }
  StateLocation persistent(const std::string &name) const;
  bool is_private(const std::string &name) const {
    return contains_name(facts.private_names, name);
  }
  bool is_only_set_up(const std::string &name) const {
    return contains_name(facts.only_set_up, name);
  }

  std::vector<std::string> persistents;
  bool has_lazy_inits = false;
  // On a client: how often each set-up statement has run, and which declarations have run.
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
