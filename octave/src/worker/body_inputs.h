// The messages that give the body of a loop or a block what it would see on the client.
#pragma once

#include "codec/message.h"
#include "interp/scope.h"
#include "worker/builtin_overrides.h"

#include <array>

namespace parhive {

// What `toc`, `nargin`, `nargout` and `isargout` read.
struct CallerInfo {
  octave_value timer;
  // The values of `call_info_variables`.
  std::array<octave_value, std::size(call_info_variables)> call_info;

  template <class Self, class Io> static void fields(Self &self, Io &io) {
    io.value(self.timer);
    for (auto &value : self.call_info)
      io.value(value);
  }

  static CallerInfo current() {
    CallerInfo info{client_timer(), {}};
    for (std::size_t k = 0; k < info.call_info.size(); k++)
      info.call_info[k] = evaluator().get_auto_fcn_var(call_info_variables[k]);
    return info;
  }

  void set_in_current_frame() const {
    for (std::size_t k = 0; k < call_info.size(); k++)
      evaluator().set_auto_fcn_var(call_info_variables[k], call_info[k]);
  }
};

// The client's variables that go whole to every worker. Reading them may run the user's `loadobj`,
// so they are a message of their own, which a worker reads once it has applied the earlier ones.
struct BodyInputs {
  std::vector<std::pair<std::string, octave_value>> variables;
  // The result of `Scope::to_value`.
  octave_value scope;

  // `around(name, transfer)` must call `transfer`, which writes or reads one value.
  template <class Self, class Io, class Around>
  static void fields(Self &self, Io &io, const Around &around) {
    io.length(self.variables);
    for (auto &variable : self.variables) {
      io.text(variable.first);
      around(variable.first, [&] { io.variable(variable.second, variable.first); });
    }
    const std::string scope_name = "a variable of its nested functions";
    around(scope_name, [&] { io.borrowed(self.scope, scope_name); });
  }

  template <class Self, class Io> static void fields(Self &self, Io &io) {
    fields(self, io, [](const std::string &, const auto &transfer) { transfer(); });
  }
};

} // namespace parhive
