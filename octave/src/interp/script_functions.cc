#include "interp/script_functions.h"

#include "interp/takeover.h"

namespace parhive {
namespace {

// Caches `defined_functions`, which otherwise walks through every function that Octave knows.
auto &listed = *new std::shared_ptr<const Functions>;

std::vector<octave_value> define_and_lock(octave::tree_statement_list &script) {
  std::vector<octave_value> trailing;
  for (octave::tree_statement *statement : script) {
    if (auto *definition = dynamic_cast<octave::tree_function_def *>(statement->command()))
      trailing.push_back(definition->function());
    else if (!statement->is_null_statement() && !statement->is_end_of_fcn_or_script())
      trailing.clear();
  }
  for (octave_value &function : trailing) {
    define_function(function);
    function.lock();
  }
  return trailing;
}

} // namespace

void define_function(const octave_value &function) {
  symbols().install_cmdline_function(function.function_value()->name(), function);
  forget_defined_functions();
}

void forget_defined_functions() { listed.reset(); }

std::shared_ptr<const Functions> defined_functions() {
  const auto is_still_defined = [&](const auto &entry) {
    return symbols().find_cmdline_function(entry.first).is_copy_of(entry.second);
  };
  if (listed && has_taken_over() && std::all_of(listed->begin(), listed->end(), is_still_defined))
    return listed;
  const auto now = std::make_shared<Functions>();
  for (const std::string &name : symbols().cmdline_function_names())
    if (const octave_value function = symbols().find_cmdline_function(name);
        function.is_user_code())
      now->emplace(name, function);
  return listed = now;
}

ScriptFunctions::ScriptFunctions(octave::tree_statement_list &script)
    : locked(define_and_lock(script)) {}

ScriptFunctions::~ScriptFunctions() {
  for (octave_value &function : locked)
    function.unlock();
}

void define_functions_of_running_scripts() {
  for (const auto &frame : evaluator().backtrace_frames())
    if (frame->is_user_script_frame())
      if (octave::tree_statement_list *body = frame->function()->user_script_value()->body())
        define_and_lock(*body);
}

} // namespace parhive
