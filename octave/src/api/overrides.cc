#include "api/overrides.h"

#include "api/finite_differences.h"
#include "api/name_value.h"
#include "api/public_functions.h"
#include "ffi/bridge.h"
#include "interp/builtins.h"
#include "interp/hooks.h"

#include <filesystem>
#include <unordered_map>

namespace parhive {
namespace {

// In the order of the setting's elements.
enum Switch { Answers, Parcellfun, Solvers, SwitchCount };
std::array<bool, SwitchCount> switches{};
// These functions are installed even if the `parallel` package is not.
constexpr const char *parcellfun_folder = "parallel_package";

bool always() { return true; }
bool replaces_parcellfun() { return switches[Parcellfun]; }
bool solves_in_parallel() { return solver_option().value_or(switches[Solvers]); }
bool is_asked_to_be_parallel() { return solver_option().value_or(false); }

struct Override {
  // The package that has the stock function; empty for Octave itself.
  const char *owner;
  bool (*is_on)();
  // Null for parhive's own functions, whose only need is `Name=value`.
  const char *file;
  octave_value function = {};
};

auto &overrides = *new std::unordered_map<std::string, Override>{
    {"license", {"", answers_as_toolbox, "license"}},
    {"ver", {"", answers_as_toolbox, "ver"}},
    {"verLessThan", {"", answers_as_toolbox, "verLessThan"}},
    {"rng", {"", always, "rng"}},
    {"pkg", {"", replaces_parcellfun, "pkg"}},
    {"parcellfun", {"parallel", replaces_parcellfun, "parcellfun"}},
    {"pararrayfun", {"parallel", replaces_parcellfun, "pararrayfun"}},
    // Of fminunc and fsolve, and then of sqp.
    {"__fdjac__", {"", solves_in_parallel, "finite_differences"}},
    {"fdgrd", {"", solves_in_parallel, "finite_differences"}},
    {"fdjac", {"", solves_in_parallel, "finite_differences"}},
    {"fminbnd", {"", is_asked_to_be_parallel, "serial_solver"}},
    {"fminsearch", {"", is_asked_to_be_parallel, "serial_solver"}},
    {"fzero", {"", is_asked_to_be_parallel, "serial_solver"}},
    {"__dfdp__", {"optim", solves_in_parallel, "optim_differences"}}};

bool is_in(const std::string &folder, const std::string &file) {
  return file.rfind(folder + "/", 0) == 0;
}

bool is_owned_by(const std::string &owner, const std::string &file) {
  static const std::string octaves = octave::config::fcn_file_dir(),
                           resolved = std::filesystem::weakly_canonical(octaves);
  if (owner.empty())
    return is_in(octaves, file) || is_in(resolved, file);
  return std::string(ffi::package_of(file)) == owner;
}

int count_in_frame(octave::stack_frame::auto_var_type which) {
  return evaluator().get_auto_fcn_var(which).int_value();
}

octave_value_list arguments_of(octave_user_function &function) {
  octave_value_list arguments;
  if (!function.parameter_list())
    return arguments;
  for (octave::tree_decl_elt *parameter : *function.parameter_list())
    if (arguments.length() < count_in_frame(octave::stack_frame::NARGIN))
      arguments.append(evaluator().varval(parameter->name()));
  if (function.parameter_list()->takes_varargs())
    arguments.append(octave_value_list(evaluator().varval("varargin").cell_value()));
  return arguments;
}

void set_outputs(octave_user_function &function, const octave_value_list &outputs) {
  if (!function.return_list())
    return;
  octave_idx_type used = 0;
  for (octave::tree_decl_elt *output : *function.return_list())
    if (used < outputs.length())
      evaluator().assign(output->name(), outputs(used++));
  if (function.return_list()->takes_varargs())
    evaluator().assign("varargout", Cell(outputs.slice(used, outputs.length() - used)));
}

bool call_with_option_names(octave_user_function &function) {
  const octave_value texts = evaluator().get_auto_fcn_var(octave::stack_frame::ARG_NAMES);
  if (!texts.iscellstr() || !is_in(package_folder, function.fcn_file_name()))
    return false;
  const octave_value_list given = arguments_of(function),
                          named = with_option_names(given, texts.string_vector_value());
  if (named.length() == given.length())
    return false;
  const int outputs = count_in_frame(octave::stack_frame::NARGOUT);
  // The call is made from the caller's frame, whose variables `batch` may send.
  const octave_value_list results = [&] {
    const octave::unwind_action restore(
        [own = evaluator().current_call_stack_frame_number()] { evaluator().restore_frame(own); });
    evaluator().goto_caller_frame();
    return interpreter().feval(&function, named, outputs);
  }();
  set_outputs(function, results);
  return true;
}

bool run_override(const ActiveCall &call) {
  octave_user_function &stock = *call.function;
  const auto found = overrides.find(stock.name());
  if (found == overrides.end())
    return false;
  Override &entry = found->second;
  if (!entry.file)
    return call_with_option_names(stock);
  const bool is_from_override = call.outer && call.outer->function == entry.function.internal_rep();
  if (is_from_override || !is_owned_by(entry.owner, stock.fcn_file_name()) || !entry.is_on())
    return false;
  if (const std::string folder = package_folder + "/private/overrides";
      entry.function.is_undefined())
    entry.function = octave::load_fcn_from_file(folder + "/" + entry.file + ".m", folder);
  const octave_value handle = new octave_fcn_handle(octave_value(&stock, true), stock.name());
  octave_value_list arguments = ovl(handle, count_in_frame(octave::stack_frame::NARGOUT));
  const octave_value outputs =
      interpreter().feval(entry.function, arguments.append(arguments_of(stock)), 1)(0);
  if (outputs.iscell())
    set_outputs(stock, outputs.cell_value());
  return outputs.iscell();
}

octave_value_list setting(const octave_value_list &arguments, int) {
  if (arguments.empty()) {
    RowVector current(SwitchCount);
    std::copy(switches.begin(), switches.end(), current.fortran_vec());
    return ovl(current);
  }
  const NDArray given = arguments(0).array_value();
  std::copy_n(given.data(), std::min<octave_idx_type>(given.numel(), SwitchCount),
              switches.begin());
  (switches[Parcellfun] ? install_public_functions : remove_public_functions)(parcellfun_folder);
  return {};
}

} // namespace

void install_overrides() {
  symbols().install_built_in_function(
      overrides_setting,
      new octave_builtin(setting, overrides_setting, "", "Internal to parhive."));
  for (const rust::String &function : ffi::functions_with_options()) {
    const std::string name(function);
    overrides.emplace(name.substr(name.rfind('.') + 1), Override{"parhive", always, nullptr});
  }
  hooks.run_override = run_override;
}

void switch_overrides_off() { call_builtin(overrides_setting, ovl(RowVector(SwitchCount, 0))); }

bool answers_as_toolbox() { return switches[Answers]; }

} // namespace parhive
