#include "state/function_state.h"

#include "interp/syntax.h"

namespace parhive {

FunctionState *FunctionState::of(octave_user_function &function) {
  // Leaked on purpose: a static destructor would run after the interpreter is gone.
  static auto &known = *new std::unordered_map<const void *, std::unique_ptr<FunctionState>>;
  if (function.is_system_fcn_file())
    return nullptr;
  const auto found = known.find(&function);
  if (found != known.end() && found->second->scope.lock() == function.scope().get_rep())
    return found->second.get();
  for (auto entry = known.begin(); entry != known.end();)
    entry = entry->second->scope.expired() ? known.erase(entry) : std::next(entry);
  return (known[&function] = std::make_unique<FunctionState>(function, rust::Vec<rust::String>()))
      .get();
}

FunctionState::FunctionState(octave_user_function &function, const rust::Vec<rust::String> &globals)
    : scope(function.scope().get_rep()),
      end_of_keys("\n" + function.name() + "\n" +
                  as_text(ffi::original_path(function.fcn_file_name()))),
      has_nested(function.is_parent_function() || function.is_nested_function()) {
  std::map<std::size_t, octave::tree_statement *> by_node;
  try {
    const Tree tree = tree_of_function(function, by_node);
    facts = with_octave_errors([&] { return ffi::analyse_state(*tree, as_slice(globals)); });
  } catch (const Refusal &) {
    // Code that nests too deeply to analyse has no known declarations.
    return;
  }
  for (const ffi::StatementFacts &each : facts.statements)
    if (const auto statement = by_node.find(each.node); statement != by_node.end()) {
      statements[statement->second] = &each;
      has_lazy_inits |= each.lazy_init != ffi::LazyInit::None;
    }
  for (const auto &[node, statement] : by_node)
    if (auto *declaration = dynamic_cast<octave::tree_decl_command *>(statement->command())) {
      declarations.insert(declaration);
      if (declaration->name() == "persistent" && declaration->initializer_list())
        for (const std::string &name : declaration->initializer_list()->variable_names())
          persistents.push_back(name);
    }
}

StateLocation FunctionState::persistent(const std::string &name) const {
  return {persistent_key(name), scope, scope.lock()->insert(name).data_offset()};
}

bool contains_name(const rust::Vec<rust::String> &names, std::string_view name) {
  return std::any_of(names.begin(), names.end(), [&](const rust::String &candidate) {
    return std::string_view(candidate.data(), candidate.size()) == name;
  });
}

} // namespace parhive
