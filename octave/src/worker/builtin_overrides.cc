#include "worker/builtin_overrides.h"

#include "interp/builtins.h"
#include "worker/worker.h"

namespace parhive {
namespace {

auto &timer_from_client = *new octave_value;
// Remembers that `tic` was never called. Octave reports that only by an exception, which takes
// longer than a short loop.
bool may_have_timer = true;
auto &previous_pause = *new octave_value;

octave_value_list tic(const octave_value_list &arguments, int outputs) {
  if (outputs == 0) {
    timer_from_client = octave_value();
    may_have_timer = true;
  }
  return octave::Ftic(arguments, outputs);
}

octave_value_list toc(const octave_value_list &arguments, int outputs) {
  const bool is_clients = arguments.empty() && timer_from_client.is_defined();
  return octave::Ftoc(is_clients ? ovl(timer_from_client) : arguments, outputs);
}

octave_value_list wait_for_keyboard(const octave_value_list &, int) {
  const std::string reason = "it calls '" + evaluator().current_function()->name() +
                             "', which needs the keyboard, and workers have none. Ask beforehand.";
  abandon_loop(reason);
  error_with_id("parhive:worker:noKeyboard", "%s", reason.c_str());
}

octave_value_list pause_on_worker(const octave_value_list &arguments, int outputs) {
  const bool is_endless = arguments.empty() || (arguments(0).is_real_scalar() &&
                                                octave::math::isinf(arguments(0).double_value()));
  if (is_endless && interpreter().feval(previous_pause, ovl("query"), 1)(0).string_value() == "on")
    return wait_for_keyboard(arguments, outputs);
  return interpreter().feval(previous_pause, arguments, outputs);
}

octave_value_list mfilename(const octave_value_list &arguments, int outputs) {
  const std::string own = octave::Fmfilename(interpreter(), arguments, outputs)(0).string_value();
  return ovl(as_text(ffi::reported_path(own)));
}

// Octave looks for the folder and then makes it, and fails if another worker has made it between.
octave_value_list make_folder(const octave_value &stock, const octave_value_list &arguments,
                              int outputs) {
  const octave_value_list results = call_unframed(stock, arguments, outputs);
  return results.empty() || results(0).is_true() ? results
                                                 : call_unframed(stock, arguments, outputs);
}

} // namespace

void replace_builtins() {
  wrap_builtin<make_folder>("__mkdir__");
  previous_pause = replace_builtin("pause", pause_on_worker);
  const std::pair<const char *, octave_builtin::fcn> replacements[] = {
      {"toc", toc},
      {"mfilename", mfilename},
      {"input", wait_for_keyboard},
      {"keyboard", wait_for_keyboard},
      {"kbhit", wait_for_keyboard},
      {"yes_or_no", wait_for_keyboard}};
  for (const auto &[name, function] : replacements)
    replace_builtin(name, function);
}

void watch_timer() { replace_builtin("tic", tic); }

octave_value client_timer() {
  if (!may_have_timer)
    return {};
  try {
    const double elapsed = octave::Ftoc({}, 1)(0).double_value();
    return octave::Ftic({}, 1)(0).uint64_scalar_value() - octave_uint64(elapsed * CLOCKS_PER_SEC);
  } catch (const octave::execution_exception &) {
    may_have_timer = false;
    return {};
  }
}

void use_client_timer(const octave_value &timer) { timer_from_client = timer; }

} // namespace parhive
