#include "environment.h"

#include "scope.h"

#include <filesystem>
#include <set>
#include <unistd.h>

namespace parhive {
namespace {

// Built-in settings that change results or how they print. Not every Octave has each.
constexpr const char *followed_settings[] = {
    "output_precision",   "fixed_point_format",       "print_empty_dimensions",
    "split_long_rows",    "struct_levels_to_print",   "print_struct_array_contents",
    "string_fill_char",   "max_recursion_depth",      "svd_driver",
    "optimize_range",     "optimize_diagonal_matrix", "optimize_permutation_matrix",
    "save_precision",     "save_default_options",     "confirm_recursive_rmdir",
    "sparse_auto_mutate", "silent_functions",         "spparms"};

// Each of these solvers keeps its options itself.
constexpr const char *ode_solvers[] = {"lsode_options", "dassl_options", "daspk_options",
                                       "dasrt_options"};
constexpr const char *ode_options[] = {"absolute tolerance", "relative tolerance",
                                       "initial step size", "maximum order", "maximum step size"};
constexpr std::pair<const char *, const char *> other_options[] = {
    {"lsode_options", "integration method"},
    {"lsode_options", "minimum step size"},
    {"lsode_options", "step limit"},
    {"dassl_options", "step limit"},
    {"dasrt_options", "step limit"},
    {"dassl_options", "compute consistent initial condition"},
    {"dassl_options", "enforce nonnegativity constraints"},
    {"daspk_options", "compute consistent initial condition"},
    {"daspk_options", "algebraic variables"},
    {"quad_options", "absolute tolerance"},
    {"quad_options", "relative tolerance"},
    {"quad_options", "single precision absolute tolerance"},
    {"quad_options", "single precision relative tolerance"}};

octave::symbol_table &symbols() { return interpreter().get_symbol_table(); }

// Empty if it has been removed.
std::string current_folder() {
  std::error_code removed;
  return std::filesystem::current_path(removed);
}

void rescan_path() {
  const WithoutWarnings quietly;
  interpreter().get_load_path().update();
  Vlast_prompt_time.stamp();
}

// These call `visit` with each setting's function and the arguments that come before its value.
template <class Visit> void each_plain_setting(Visit visit) {
  for (const char *name : followed_settings)
    visit(name, ovl());
}

template <class Visit> void each_solver_option(Visit visit) {
  for (const char *solver : ode_solvers)
    for (const char *option : ode_options)
      visit(solver, ovl(option));
  for (const auto &[solver, option] : other_options)
    visit(solver, ovl(option));
}

auto &stock_solvers = *new std::map<std::string, octave_value>;
// Empty once an option may have changed.
auto &encoded_solver_options = *new std::string;

template <const char *const *name>
octave_value_list solver_options(const octave_value_list &arguments, int outputs) {
  if (arguments.length() > 1)
    encoded_solver_options.clear();
  return interpreter().feval(stock_solvers.at(*name), arguments, outputs);
}

template <const char *const *...names> void watch() {
  ((stock_solvers[*names] = replace_builtin(*names, solver_options<names>)), ...);
}

constexpr const char *lsode = "lsode_options", *dassl = "dassl_options", *daspk = "daspk_options",
                     *dasrt = "dasrt_options", *quad = "quad_options";

auto writing_to(Encoder &out) {
  return [&out](const char *name, const octave_value_list &which) {
    out.value(query_builtin(name, which)(0));
  };
}

// Not every Octave has each.
auto adopting_from(Decoder &in) {
  return [&in](const char *name, octave_value_list which) {
    if (const octave_value value = in.value();
        value.is_defined() && symbols().is_built_in_function_name(name))
      call_builtin(name, which.append(value));
  };
}

void write_warnings_and_format(Encoder &out) {
  octave::error_system &errors = interpreter().get_error_system();
  out.value(errors.warning_options());
  out.number(errors.backtrace_on_warning());
  out.value(Cell(query_builtin("format", {}, 3)));
}

void adopt_warnings_and_format(Decoder &in) {
  octave::error_system &errors = interpreter().get_error_system();
  errors.set_warning_options(in.value().map_value());
  errors.set_backtrace_on_warning(in.number() != 0);
  call_builtin("format", in.value().cell_value());
}

void write_functions(Encoder &out) {
  const std::list<std::string> names = symbols().cmdline_function_names();
  out.number(static_cast<std::int64_t>(names.size()));
  for (const std::string &name : names) {
    octave_user_function *function =
        as_function(symbols().find_cmdline_function(name).internal_rep());
    const Scope scope = function ? scope_of_definition(*function) : Scope{};
    out.mention(scope.source);
    out.value(function ? scope.to_value() : octave_value());
  }
}

std::map<std::string, octave_value> install_functions(Decoder &in) {
  std::map<std::string, octave_value> functions;
  for (std::size_t left = in.count(); left > 0; left--)
    if (const octave_value described = in.value(); described.is_defined()) {
      const Scope scope = Scope::from_value(described);
      octave_value &function = functions[scope.name] = function_at(scope);
      // A `clear all` on the worker must not lose it.
      function.lock();
      symbols().install_cmdline_function(scope.name, function);
    }
  return functions;
}

} // namespace

void write_settings(Encoder &out, ffi::Encoding *mentions) {
  // The client looks for new files at each prompt and each change of path, and so do its workers.
  out.value(Vlast_prompt_time.double_value());
  write_warnings_and_format(out);
  each_plain_setting(writing_to(out));
  if (encoded_solver_options.empty()) {
    Encoder options(Encoder::Into::Memory);
    each_solver_option(writing_to(options));
    encoded_solver_options = options.memory();
  }
  out.text(encoded_solver_options);
  out.mentions = mentions;
  write_functions(out);
}

void watch_solver_options() { watch<&lsode, &dassl, &daspk, &dasrt, &quad>(); }

std::string try_loading_package(const std::string &name) {
  try {
    interpreter().feval("pkg", ovl("load", name));
    return "";
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    return failure.message();
  }
}

void warn_of_missing_folders(const ffi::Place &place) {
  static auto &warned = *new std::set<std::string>;
  std::istringstream list(as_text(place.missing));
  for (std::string folder; std::getline(list, folder, ':');)
    if (warned.insert(folder).second)
      warning_with_id("parhive:job:missingPath",
                      "this node has no folder %s. To send it along, name it in AttachedFiles "
                      "instead of AdditionalPaths.",
                      folder.c_str());
}

void enter_folder(const std::string &folder) {
  // Octave cannot leave a folder that has been removed, so the system does that first.
  if (folder != current_folder() && chdir(folder.c_str()) == 0) {
    const WithoutWarnings quietly;
    interpreter().chdir(folder);
    // Octave checks which file a name means only after a prompt.
    Vlast_prompt_time.stamp();
  }
}

void write_stored_state(Encoder &out, ffi::Encoding *mentions) {
  write_warnings_and_format(out);
  const auto write = [&](const char *name, octave_value_list which) {
    if (symbols().is_built_in_function_name(name)) {
      out.text(name);
      out.value(Cell(which.append(call_builtin(name, which, 1)(0))));
    }
  };
  each_plain_setting(write);
  each_solver_option(write);
  out.text("");
  out.mentions = mentions;
  write_functions(out);
}

void adopt_stored_state(Decoder &in) {
  adopt_warnings_and_format(in);
  for (std::string name = in.text(); !name.empty(); name = in.text())
    if (const Cell arguments = in.value().cell_value(); symbols().is_built_in_function_name(name))
      call_builtin(name, arguments);
  install_functions(in);
}

Environment::Environment()
    : first_path(interpreter().get_load_path().path()), own_path(first_path), path(first_path) {}

void Environment::adopt(Decoder &in) {
  const ffi::Place place = ffi::pool_place();
  folder = as_text(place.folder);
  refresh(false);
  adopt_packages(place);
  adopt_path(place, in.value().double_value());
  adopt_warnings_and_format(in);
  each_plain_setting(adopting_from(in));
  Decoder options(ffi::view_of(as_bytes(in.text())));
  each_solver_option(adopting_from(options));
  adopt_functions(in);
  warn_of_missing_folders(place);
  // That is where attached files are meant to be found.
  if (!place.front.empty())
    interpreter().get_error_system().disable_warning("Octave:data-file-in-path");
}

// One that this node lacks is named by the error of whatever calls it.
void Environment::adopt_packages(const ffi::Place &place) {
  std::vector<std::string> wanted;
  for (const rust::String &name : place.packages)
    wanted.emplace_back(name);
  if (wanted == packages)
    return;
  const WithoutWarnings quietly;
  octave::load_path &folders = interpreter().get_load_path();
  folders.set(first_path, false, true);
  std::for_each(wanted.begin(), wanted.end(), try_loading_package);
  path = own_path = folders.path();
  packages = wanted;
}

void Environment::adopt_path(const ffi::Place &place, double prompt_time) {
  const std::string wanted =
      as_text(place.front) + (place.path.empty() ? own_path : as_text(place.path));
  const bool may_have_new_files =
      std::exchange(last_scan, {prompt_time, place.shipments}) != last_scan;
  if (wanted != path) {
    const WithoutWarnings quietly;
    // Setting the path runs each folder's PKG_ADD, which is how packages load.
    interpreter().get_load_path().set(wanted, false, true);
    path = wanted;
    Vlast_prompt_time.stamp();
  } else if (may_have_new_files) {
    rescan_path();
  }
}

void Environment::adopt_functions(Decoder &in) {
  for (auto &[name, function] : std::exchange(functions, {})) {
    function.unlock();
    symbols().clear_user_function(name);
  }
  functions = install_functions(in);
}

void Environment::refresh(bool files_were_edited) {
  enter_folder(folder);
  if (files_were_edited) {
    symbols().clear_functions(false);
    rescan_path();
  }
}

} // namespace parhive
