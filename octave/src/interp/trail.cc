#include "interp/trail.h"

namespace parhive {
namespace {

// The number in Octave's stack of the innermost frame that is shown.
std::size_t shown = SIZE_MAX;

} // namespace

void TrailFrame::enter() {
  const std::size_t current = evaluator().current_call_stack_frame_number();
  if (current == shown)
    return;
  outer = std::exchange(shown, current);
  const octave_user_code *code = evaluator().current_user_code();
  ffi::enter_frame(code ? code->name() : "", code ? code->fcn_file_name() : "");
}

void TrailFrame::leave(std::size_t outer) {
  shown = outer;
  ffi::leave_frame();
}

} // namespace parhive
