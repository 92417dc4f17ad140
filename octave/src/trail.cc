#include "trail.h"

namespace parhive {
namespace {

bool is_kept = false;
// The number in Octave's stack of the innermost frame that is shown.
std::size_t shown = SIZE_MAX;

} // namespace

void keep_trail() { is_kept = true; }

TrailFrame::TrailFrame() : outer(shown) {
  if (is_kept)
    shown = evaluator().current_call_stack_frame_number();
  if (shown == outer)
    return;
  const octave_user_code *code = evaluator().current_user_code();
  ffi::enter_frame(code ? code->name() : "", code ? code->fcn_file_name() : "");
}

TrailFrame::~TrailFrame() {
  if (std::exchange(shown, outer) != outer)
    ffi::leave_frame();
}

TrailLine::TrailLine(const octave::tree_statement &statement)
    : outer(is_kept ? ffi::reach_line(statement.line()) : 0) {}

TrailLine::~TrailLine() {
  if (is_kept)
    ffi::reach_line(outer);
}

} // namespace parhive
