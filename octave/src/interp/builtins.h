// Calls and replaces Octave's built-in functions. A "stock" function is the one that came with
// Octave.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Turns warnings off for its lifetime, such as while a worker repeats what the client has already
// warned of.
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

// Calls the built-in function, even if a function on the user's path shadows it.
octave_value_list call_builtin(const std::string &name, const octave_value_list &arguments = {},
                               int outputs = 0);
// Like `call_builtin`, but with no stack frame and no check for Ctrl-C. It suits a function that
// only reads or sets a state. The name must be a literal, since its address is the cache key.
octave_value_list query_builtin(const char *name, const octave_value_list &arguments = {},
                                int outputs = 1);
octave_value_list call_unframed(const octave_value &builtin, const octave_value_list &arguments,
                                int outputs);
// Returns a handle to one of Octave's own function files, even if something shadows it.
octave_value stock_function(const std::string &topic, const std::string &name);
// Returns the function that was replaced. The replacement keeps its help text.
octave_value replace_builtin(const std::string &name, octave_builtin::fcn with);

// Replaces a built-in function with `wrapper`, if this Octave has that function. The wrapper's
// first argument is the replaced function. Each use of the same wrapper needs its own `instance`.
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
