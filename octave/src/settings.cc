#include "settings.h"

#include "scope.h"

#include <utility>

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

// Each is empty once it may have changed.
auto &encoded_solver_options = *new std::string;
auto &known_path = *new std::string;
auto &stock_functions = *new std::map<std::string, octave_value>;

template <const char *const *name>
octave_value_list solver_options(const octave_value_list &arguments, int outputs) {
  if (arguments.length() > 1)
    encoded_solver_options.clear();
  return interpreter().feval(stock_functions.at(*name), arguments, outputs);
}

template <const char *const *...names> void watch() {
  ((stock_functions[*names] = replace_builtin(*names, solver_options<names>)), ...);
}

// Every other change of the path moves the time of the last prompt.
octave_value_list restoredefaultpath(const octave_value_list &arguments, int outputs) {
  known_path.clear();
  return interpreter().feval(stock_functions.at("restoredefaultpath"), arguments, outputs);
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

template <class Write> std::string encoded(Write write) {
  Encoder out(Encoder::Into::Memory);
  write(out);
  return out.memory();
}

Decoder part_of(Decoder &in) { return Decoder(ffi::view_of(as_bytes(in.text()))); }

const std::string &encoded_warning_states() {
  // Octave copies before it writes, so states that are held here and have not moved are the same.
  static auto &held = *new octave_map;
  static auto &bytes = *new std::string;
  const octave_map now = interpreter().get_error_system().warning_options();
  const auto has_moved = [&](const char *field) {
    return std::as_const(held).contents(field).data() != now.contents(field).data();
  };
  if (bytes.empty() || has_moved("identifier") || has_moved("state"))
    bytes = encoded([&](Encoder &out) { out.value(held = now); });
  return bytes;
}

void write_format(Encoder &out) {
  const octave::error_system &errors = interpreter().get_error_system();
  out.number(errors.backtrace_on_warning());
  out.value(Cell(query_builtin("format", {}, 3)));
}

void adopt_warnings_and_format(const octave_value &states, Decoder &in) {
  octave::error_system &errors = interpreter().get_error_system();
  errors.set_warning_options(states.map_value());
  errors.set_backtrace_on_warning(in.number() != 0);
  call_builtin("format", in.value().cell_value());
}

void write_functions(Encoder &out, const Functions &all) {
  out.number(static_cast<std::int64_t>(all.size()));
  for (const auto &[name, defined] : all) {
    octave_user_function *function = as_function(defined.internal_rep());
    const Scope scope = function ? scope_of_definition(*function) : Scope{};
    out.mention(scope.source);
    out.value(function ? scope.to_value() : octave_value());
  }
}

const std::string &encoded_functions(ffi::Encoding *mentions) {
  static auto &held = *new std::shared_ptr<const Functions>;
  static auto &bytes = *new std::string;
  if (const auto now = defined_functions(); std::exchange(held, now) != now || mentions)
    bytes = encoded([&](Encoder &out) {
      out.mentions = mentions;
      write_functions(out, *now);
    });
  return bytes;
}

Functions install_functions(Decoder &in) {
  Functions functions;
  for (std::size_t left = in.count(); left > 0; left--)
    if (const octave_value described = in.value(); described.is_defined()) {
      const Scope scope = Scope::from_value(described);
      octave_value &function = functions[scope.name] = function_at(scope);
      // A `clear all` on the worker must not lose it.
      function.lock();
      define_function(function);
    }
  return functions;
}

} // namespace

void watch_settings() {
  watch<&lsode, &dassl, &daspk, &dasrt, &quad>();
  stock_functions["restoredefaultpath"] = replace_builtin("restoredefaultpath", restoredefaultpath);
}

const std::string &path_text() {
  static double read_at = 0;
  if (std::exchange(read_at, Vlast_prompt_time.double_value()) !=
          Vlast_prompt_time.double_value() ||
      known_path.empty())
    known_path = interpreter().get_load_path().path();
  return known_path;
}

void write_settings(Encoder &out, ffi::Encoding *mentions) {
  // The client looks for new files at each prompt and each change of path, and so do its workers.
  out.value(Vlast_prompt_time.double_value());
  out.text(encoded_warning_states());
  write_format(out);
  each_plain_setting(writing_to(out));
  if (encoded_solver_options.empty())
    encoded_solver_options = encoded([](Encoder &part) { each_solver_option(writing_to(part)); });
  out.text(encoded_solver_options);
  out.text(encoded_functions(mentions));
}

Functions adopt_settings(Decoder &in) {
  adopt_warnings_and_format(part_of(in).value(), in);
  each_plain_setting(adopting_from(in));
  Decoder options = part_of(in);
  each_solver_option(adopting_from(options));
  Decoder functions = part_of(in);
  return install_functions(functions);
}

void write_stored_state(Encoder &out, ffi::Encoding *mentions) {
  out.value(interpreter().get_error_system().warning_options());
  write_format(out);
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
  write_functions(out, *defined_functions());
}

void adopt_stored_state(Decoder &in) {
  adopt_warnings_and_format(in.value(), in);
  for (std::string name = in.text(); !name.empty(); name = in.text())
    if (const Cell arguments = in.value().cell_value(); symbols().is_built_in_function_name(name))
      call_builtin(name, arguments);
  install_functions(in);
}

} // namespace parhive
