// Calls and replaces Octave's built-in functions.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Turns warnings off while it lives: for repeating what the client has done, and warned of.
class WithoutWarnings {
public:
  WithoutWarnings();
  ~WithoutWarnings();
  WithoutWarnings(const WithoutWarnings &) = delete;
  WithoutWarnings &operator=(const WithoutWarnings &) = delete;

private:
  octave::error_system &errors = interpreter().get_error_system();
  octave_map options = errors.warning_options();
  // Octave 10 sets `lastwarn` even for a warning that is off.
  std::string last_message = errors.last_warning_message(), last_id = errors.last_warning_id();
};

// Calls Octave's own function, whatever the user's path shadows it with.
octave_value_list call_builtin(const std::string &name, const octave_value_list &arguments = {},
                               int outputs = 0);
// The same with no frame and no look at Ctrl-C, for a function that only reads or sets a state.
// The name must be a literal.
octave_value_list query_builtin(const char *name, const octave_value_list &arguments = {},
                                int outputs = 1);
octave_value_list call_unframed(const octave_value &builtin, const octave_value_list &arguments,
                                int outputs);
// A handle to one of Octave's own function files, which something else may hide.
octave_value stock_function(const std::string &topic, const std::string &name);
// Returns the function that was there. Its help stays.
octave_value replace_builtin(const std::string &name, octave_builtin::fcn with);

// Puts `wrapper` in the place of a built-in function, if this Octave has that, and gives it the
// function that was there. Each use of one wrapper needs its own `instance`.
template <octave_value_list (*wrapper)(const octave_value &, const octave_value_list &, int),
          int instance = 0>
void wrap_builtin(const char *name) {
  static auto &stock = *new octave_value;
  if (symbols().is_built_in_function_name(name))
    stock = replace_builtin(name, [](const octave_value_list &arguments, int outputs) {
      return wrapper(stock, arguments, outputs);
    });
}

} // namespace parhive
