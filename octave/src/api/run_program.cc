#include "api/run_program.h"

#include "ffi/bridge.h"
#include "interp/builtins.h"

namespace parhive {
namespace {

std::list<std::string> take_words() {
  std::list<std::string> words;
  for (;;) {
    const std::string name = "PARHIVE_RUN_" + std::to_string(words.size());
    const char *word = std::getenv(name.c_str());
    if (!word)
      return words;
    words.emplace_back(word);
    unsetenv(name.c_str());
  }
}

auto &arguments = *new std::list<std::string>;
std::string file;

octave_value_list program_arguments(const octave_value_list &, int) {
  return ovl(Cell(Cell(arguments).as_column()));
}

octave_value_list program_name(const octave_value_list &, int) {
  return ovl(octave::sys::env::base_pathname(file));
}

// Parses the file as a script. Returns undefined if it only defines functions, or parses only as a
// function file.
octave_value as_script(const std::string &folder) {
  octave_value script;
  try {
    script =
        octave::parse_fcn_file(interpreter(), file, file, folder, "", "", true, true, false, false);
  } catch (const octave::execution_exception &) {
    interpreter().recover_from_exception();
  }
  if (!script.is_user_script())
    return {};
  for (octave::tree_statement *statement : *script.user_script_value()->body())
    if (!statement->is_null_statement() && !statement->is_end_of_fcn_or_script() &&
        !dynamic_cast<octave::tree_function_def *>(statement->command()))
      return script;
  return {};
}

} // namespace

void run_program() {
  arguments = take_words();
  if (arguments.empty())
    error_with_id("parhive:usage", "no program is named. Use: parhive run FILE.m");
  file = arguments.front();
  arguments.pop_front();
  const std::string folder = file.substr(0, file.rfind('/'));
  if (folder != octave::sys::env::get_current_directory())
    call_builtin("addpath", ovl(folder));
  // Octave's own `argv` and `program_name` would describe the Octave command that `parhive run`
  // started.
  for (const auto &[name, answer] :
       {std::pair{"argv", &program_arguments}, {"program_name", &program_name}})
    symbols().install_built_in_function(name, new octave_builtin(answer, name, "", ""));

  if (const octave_value script = as_script(folder); script.is_defined()) {
    interpreter().feval(script, {}, 0);
    return;
  }
  const octave_value function = octave::load_fcn_from_file(file, folder);
  if (!function.is_user_code())
    error_with_id("parhive:run:notProgram", "%s is neither a script nor a function file.",
                  file.c_str());
  interpreter().feval(function, Cell(arguments), 0);
}

} // namespace parhive
