#include "environment.h"

#include "scope.h"

#include <filesystem>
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

// The node sets these for a worker's own libraries and commands.
bool is_thread_count(const std::string &name) {
  return name == "OPENBLAS_NUM_THREADS" || name == "MKL_NUM_THREADS" || name == "BLIS_NUM_THREADS";
}

std::map<std::string, std::string> parse_variables(const std::string &entries) {
  std::map<std::string, std::string> variables;
  std::istringstream stream(entries);
  for (std::string name, value;
       std::getline(stream, name, '=') && std::getline(stream, value, '\0');)
    if (!is_thread_count(name))
      variables[name] = value;
  return variables;
}

std::string own_variables() {
  std::string entries;
  for (char **entry = environ; *entry; entry++)
    if (std::strchr(*entry, '='))
      entries.append(*entry).push_back('\0');
  return entries;
}

// Empty if it has been removed.
std::string current_folder() {
  std::error_code removed;
  return std::filesystem::current_path(removed);
}

std::string package_folder() {
  std::string folder;
  interpreter().get_load_path().find_fcn("getCurrentTask", folder);
  return folder + ":";
}

void rescan_path() {
  const WithoutWarnings quietly;
  interpreter().get_load_path().update();
  Vlast_prompt_time.stamp();
}

// Calls `visit` with each setting's function and the arguments that come before its value.
template <class Visit> void each_setting(Visit visit) {
  for (const char *name : followed_settings)
    visit(name, ovl());
  for (const char *solver : ode_solvers)
    for (const char *option : ode_options)
      visit(solver, ovl(option));
  for (const auto &[solver, option] : other_options)
    visit(solver, ovl(option));
}

void write_warnings_and_format(Encoder &out) {
  octave::error_system &errors = interpreter().get_error_system();
  out.value(errors.warning_options());
  out.number(errors.backtrace_on_warning());
  out.value(Cell(call_builtin("format", {}, 3)));
}

void write_settings(Encoder &out) {
  write_warnings_and_format(out);
  each_setting([&](const char *name, const octave_value_list &which) {
    const bool exists = symbols().is_built_in_function_name(name);
    out.value(exists ? call_builtin(name, which, 1)(0) : octave_value());
  });
}

void adopt_warnings_and_format(Decoder &in) {
  octave::error_system &errors = interpreter().get_error_system();
  errors.set_warning_options(in.value().map_value());
  errors.set_backtrace_on_warning(in.number() != 0);
  call_builtin("format", in.value().cell_value());
}

void adopt_settings(Decoder &in) {
  adopt_warnings_and_format(in);
  each_setting([&](const char *name, octave_value_list which) {
    if (const octave_value value = in.value();
        value.is_defined() && symbols().is_built_in_function_name(name))
      call_builtin(name, which.append(value));
  });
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

std::string encode_environment(const ffi::Pool &pool) {
  Encoder out(Encoder::Into::Memory);
  out.text(own_variables());
  out.text(current_folder());
  out.text(as_text(pool.extra_path()) + (pool.follows_client_path() ? "" : package_folder()));
  out.text(pool.follows_client_path() ? interpreter().get_load_path().path() : "");
  // The client looks for new files at each prompt and each change of path, and so do its workers.
  out.value(Vlast_prompt_time.double_value());
  write_settings(out);
  write_functions(out);
  return out.memory();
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

void write_stored_state(Encoder &out, ffi::Encoding &mentions) {
  write_warnings_and_format(out);
  each_setting([&](const char *name, octave_value_list which) {
    if (symbols().is_built_in_function_name(name)) {
      out.text(name);
      out.value(Cell(which.append(call_builtin(name, which, 1)(0))));
    }
  });
  out.text("");
  out.mentions = &mentions;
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
    : first_path(interpreter().get_load_path().path()), path(first_path),
      variables(parse_variables(own_variables())) {}

void Environment::adopt(Decoder &in) {
  adopt_variables(in);
  folder = in.text();
  refresh(false);
  adopt_path(in);
  adopt_settings(in);
  adopt_functions(in);
}

// Only differences are applied, so that what a worker has set for itself stays.
void Environment::adopt_variables(Decoder &in) {
  const auto before = std::exchange(variables, parse_variables(in.text()));
  for (const auto &[name, value] : before)
    if (variables.count(name) == 0)
      unsetenv(name.c_str());
  for (const auto &[name, value] : variables)
    if (const auto old = before.find(name); old == before.end() || old->second != value)
      setenv(name.c_str(), value.c_str(), 1);
}

void Environment::adopt_path(Decoder &in) {
  std::string wanted = in.text();
  const std::string clients = in.text();
  wanted += clients.empty() ? first_path : clients;
  const bool has_prompted = std::exchange(prompt_time, in.value().double_value()) != prompt_time;
  if (wanted != path) {
    const WithoutWarnings quietly;
    // Setting the path runs each folder's PKG_ADD, which is how packages load.
    interpreter().get_load_path().set(wanted, false, true);
    path = wanted;
    Vlast_prompt_time.stamp();
  } else if (has_prompted) {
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
