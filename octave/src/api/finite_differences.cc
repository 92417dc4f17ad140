#include "api/finite_differences.h"

#include "interp/builtins.h"

#include <deque>

namespace parhive {
namespace {

// No code of the user's runs during a recording or a replay, so one of these is enough.
auto &tape = *new std::deque<octave_value>;

octave_value_list record(const octave_value_list &arguments, int) {
  tape.push_back(arguments(0));
  return ovl(0.0);
}

octave_value_list replay(const octave_value_list &, int) {
  if (tape.empty())
    error_with_id("parhive:internal", "this solver asks for other points than it did just before. "
                                      "Turn UseParallel off, and please report this bug.");
  const octave_value value = tape.front();
  tape.pop_front();
  return ovl(value);
}

octave_value call_with(octave_builtin::fcn objective, const octave_value &differences,
                       const octave_value_list &rest) {
  const octave_value function = new octave_builtin(objective, "objective", "", "");
  octave_value_list arguments = ovl(octave_value(new octave_fcn_handle(function, "objective")));
  return interpreter().feval(differences, arguments.append(rest), 1)(0);
}

std::optional<bool> option_in(const octave_value &value) {
  if (value.iscell()) {
    const Cell items = value.cell_value();
    for (octave_idx_type k = 0; k < items.numel(); k++)
      if (const auto option = items(k).isstruct() ? option_in(items(k)) : std::nullopt)
        return option;
  }
  if (!value.isstruct() || value.numel() != 1)
    return {};
  const octave_value option = value.scalar_map_value().getfield("UseParallel");
  if (option.is_undefined() || option.isempty())
    return {};
  if (!option.is_string())
    return option.is_true();
  // Older releases of MATLAB take words.
  const std::string word = option.string_value();
  if (word != "always" && word != "never" && word != "on" && word != "off")
    error_with_id("parhive:invalidValue", "UseParallel must be true or false, not '%s'.",
                  word.c_str());
  return word == "always" || word == "on";
}

} // namespace

void add_solver_option() {
  interpreter().feval("__all_opts__", ovl("parhive.internal.solver_options"));
}

std::optional<bool> solver_option() {
  std::shared_ptr<octave::stack_frame> frame = evaluator().get_current_stack_frame();
  const std::string file = frame->function()->fcn_file_name();
  const std::string solvers = file.substr(0, std::min(file.rfind("/private/"), file.rfind('/')));
  // A solver may be called through others of its folder, which pass on only some options.
  for (; frame && frame->is_user_fcn_frame() &&
         frame->function()->fcn_file_name().rfind(solvers + "/", 0) == 0;
       frame = frame->static_link())
    for (const char *name : {"options", "settings", "varargin"})
      if (const auto option = option_in(frame->varval(name)))
        return option;
  return {};
}

Cell record_points(const octave_value &differences, const octave_value_list &rest) {
  tape.clear();
  call_with(record, differences, rest);
  Cell points(1, static_cast<octave_idx_type>(tape.size()));
  std::copy(tape.begin(), tape.end(), points.fortran_vec());
  return points;
}

octave_value replay_values(const octave_value &differences, const Cell &values,
                           const octave_value_list &rest) {
  tape.assign(values.data(), values.data() + values.numel());
  return call_with(replay, differences, rest);
}

} // namespace parhive
