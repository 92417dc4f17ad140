#include "api/callbacks.h"

#include "ffi/kept_values.h"
#include "interp/builtins.h"
#include "worker/user_function.h"

#include <octave/cmd-edit.h>
#include <octave/octave.h>

#include <chrono>
#include <iostream>
#include <poll.h>
#include <unistd.h>

namespace parhive {
namespace {

// How often, in seconds, Octave's own `pause` gets to draw figures and handle their events.
constexpr double max_pause_step = 0.05;

auto &stock_pause = *new octave_value;

void run_callbacks(double seconds) {
  with_octave_errors([&] { return ffi::run_callbacks(seconds), true; });
  release_dropped_values();
}

octave_value_list pause(const octave_value_list &arguments, int outputs) {
  const bool is_timed = arguments.length() == 1 && arguments(0).is_real_scalar() && outputs == 0 &&
                        std::isfinite(arguments(0).double_value());
  if (!is_timed || !ffi::expects_callbacks() ||
      interpreter().feval(stock_pause, ovl("query"), 1)(0).string_value() != "on")
    return interpreter().feval(stock_pause, arguments, outputs);
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(arguments(0).double_value());
  const auto left = [&] { return std::chrono::duration<double>(end - Clock::now()).count(); };
  do {
    interpreter().feval(stock_pause, ovl(1e-6));
    run_callbacks(std::min(left(), max_pause_step));
  } while (left() > 0);
  return {};
}

// Runs callbacks while the prompt is idle. No exception may propagate into the line editor.
int at_prompt() {
  try {
    if (ffi::expects_callbacks())
      run_callbacks(0);
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    std::cerr << "error: " << failure.message() << '\n';
  } catch (...) {
    interpreter().recover_from_exception();
  }
  octave::flush_stdout();
  return 0;
}

// Without a line editor there is no event hook, so the prompt reads from a stream that polls
// instead.
ssize_t read_keyboard(void *, char *buffer, std::size_t room) {
  constexpr int step_milliseconds = 50;
  for (pollfd keyboard{STDIN_FILENO, POLLIN, 0}; poll(&keyboard, 1, step_milliseconds) == 0;)
    at_prompt();
  return read(STDIN_FILENO, buffer, room);
}

} // namespace

void install_callback_hooks() {
  stock_pause = replace_builtin("pause", pause);
  if (!interpreter().interactive())
    return;
  const octave::application *program = octave::application::app();
  if (!program || program->options().line_editing())
    octave::command_editor::add_event_hook(at_prompt);
  else if (std::FILE *stream =
               isatty(STDIN_FILENO)
                   ? fopencookie(nullptr, "r", {read_keyboard, nullptr, nullptr, nullptr})
                   : nullptr)
    octave::command_editor::set_input_stream(stream);
}

} // namespace parhive
