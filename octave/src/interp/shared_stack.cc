#include "interp/shared_stack.h"

namespace parhive {
namespace {

// The index in Octave's call stack of the innermost frame that has been published.
std::size_t innermost_published = SIZE_MAX;

} // namespace

void SharedStackFrame::enter() {
  const std::size_t current = evaluator().current_call_stack_frame_number();
  if (current == innermost_published)
    return;
  outer = std::exchange(innermost_published, current);
  const octave_user_code *code = evaluator().current_user_code();
  ffi::enter_frame(code ? code->name() : "", code ? code->fcn_file_name() : "");
}

void SharedStackFrame::leave(std::size_t outer) {
  innermost_published = outer;
  ffi::leave_frame();
}

} // namespace parhive
