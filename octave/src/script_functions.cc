#include "script_functions.h"

namespace parhive {
namespace {

std::vector<octave_value> define_and_lock(octave::tree_statement_list &script) {
  std::vector<octave_value> trailing;
  for (octave::tree_statement *statement : script) {
    if (auto *definition = dynamic_cast<octave::tree_function_def *>(statement->command()))
      trailing.push_back(definition->function());
    else if (!statement->is_null_statement() && !statement->is_end_of_fcn_or_script())
      trailing.clear();
  }
  for (octave_value &function : trailing) {
    interpreter().get_symbol_table().install_cmdline_function(function.function_value()->name(),
                                                              function);
    function.lock();
  }
  return trailing;
}

} // namespace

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
