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
auto &encoded_plain_settings = *new std::string;
auto &known_path = *new std::string;
auto &stock_functions = *new std::map<std::string, octave_value, std::less<>>;

constexpr const char *watched_solvers[] = {"lsode_options", "dassl_options", "daspk_options",
                                           "dasrt_options", "quad_options"};
constexpr const char *watched_formats[] = {"format"};

template <const char *const *names, std::size_t which>
octave_value_list setter(const octave_value_list &arguments, int outputs) {
  (names == watched_solvers ? encoded_solver_options : encoded_plain_settings).clear();
  return interpreter().feval(stock_functions.at(names[which]), arguments, outputs);
}

template <const char *const *names, std::size_t... all> void watch(std::index_sequence<all...>) {
  for (const auto &[name, with] : {std::pair(names[all], &setter<names, all>)...})
    if (symbols().is_built_in_function_name(name))
      stock_functions[name] = replace_builtin(name, with);
}

template <const auto &names> void watch() {
  watch<names>(std::make_index_sequence<std::size(names)>());
}

// Every other change of the path moves the time of the last prompt.
octave_value_list restoredefaultpath(const octave_value_list &arguments, int outputs) {
  known_path.clear();
  return interpreter().feval(stock_functions.at("restoredefaultpath"), arguments, outputs);
}

// The stock function, since ours would take the question for a change.
octave_value_list query_stock(const char *name, const octave_value_list &which, int outputs = 1) {
  const auto stock = stock_functions.find(name);
  return stock == stock_functions.end() ? ovl(octave_value())
                                        : call_unframed(stock->second, which, outputs);
}

auto writing_to(Encoder &out) {
  return [&out](const char *name, const octave_value_list &which) {
    out.value(query_stock(name, which)(0));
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

void write_format(Encoder &out) { out.value(Cell(query_stock("format", {}, 3))); }

void adopt_format(Decoder &in) { call_builtin("format", in.value().cell_value()); }

const std::string &current_plain_settings() {
  // A "local" value ends unseen when its function returns, and then another frame is the current.
  static auto &read_in = *new std::weak_ptr<octave::stack_frame>;
  const std::shared_ptr<octave::stack_frame> frame = evaluator().current_user_frame();
  if (std::exchange(read_in, frame).lock() != frame || encoded_plain_settings.empty())
    encoded_plain_settings = encoded([](Encoder &out) {
      write_format(out);
      each_plain_setting(writing_to(out));
    });
  return encoded_plain_settings;
}

const std::string &current_solver_options() {
  if (encoded_solver_options.empty())
    encoded_solver_options = encoded([](Encoder &out) { each_solver_option(writing_to(out)); });
  return encoded_solver_options;
}

void adopt_warnings(const octave_value &states, Decoder &in) {
  octave::error_system &errors = interpreter().get_error_system();
  errors.set_warning_options(states.map_value());
  errors.set_backtrace_on_warning(in.number() != 0);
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
  watch<followed_settings>();
  watch<watched_formats>();
  watch<watched_solvers>();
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
  out.number(interpreter().get_error_system().backtrace_on_warning());
  out.text(current_plain_settings());
  out.text(current_solver_options());
  out.text(encoded_functions(mentions));
}

Functions adopt_settings(Decoder &in) {
  adopt_warnings(part_of(in).value(), in);
  Decoder plain = part_of(in);
  adopt_format(plain);
  each_plain_setting(adopting_from(plain));
  Decoder options = part_of(in);
  each_solver_option(adopting_from(options));
  Decoder functions = part_of(in);
  return install_functions(functions);
}

void write_stored_state(Encoder &out, ffi::Encoding *mentions) {
  out.value(interpreter().get_error_system().warning_options());
  out.number(interpreter().get_error_system().backtrace_on_warning());
  write_format(out);
  const auto write = [&](const char *name, octave_value_list which) {
    if (symbols().is_built_in_function_name(name)) {
      out.text(name);
      out.value(Cell(which.append(query_stock(name, which)(0))));
    }
  };
  each_plain_setting(write);
  each_solver_option(write);
  out.text("");
  out.mentions = mentions;
  write_functions(out, *defined_functions());
}

void adopt_stored_state(Decoder &in) {
  adopt_warnings(in.value(), in);
  adopt_format(in);
  for (std::string name = in.text(); !name.empty(); name = in.text())
    if (const Cell arguments = in.value().cell_value(); symbols().is_built_in_function_name(name))
      call_builtin(name, arguments);
  install_functions(in);
}

} // namespace parhive
