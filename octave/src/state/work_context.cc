#include "state/work_context.h"

#include "ffi/kept_values.h"
#include "worker/profiling.h"

namespace parhive {
namespace {

StreamKeys read_header(Decoder &in) {
  if (in.number() != WorkContext::layout)
    error_with_id(
        "parhive:pool:otherRelease",
        "this node has another release of parhive than its client. Install the same on both.");
  is_profile_wanted = in.number() != 0;
  return StreamKeys::from_value(in.value());
}

} // namespace

ExportedState::~ExportedState() { take_kept(number); }

void write_context(Encoder &out, std::uint64_t state, StateMode mode, const StreamKeys &keys) {
  out.number(WorkContext::layout);
  out.number(wants_profile());
  out.value(keys.to_value());
  const bool is_private = mode != StateMode::SetUp && ffi::keeps_state_private();
  StateView::find(state)->write(out, state, is_private ? StateMode::Private : mode);
}

WorkContext::WorkContext(Decoder &in, ffi::Worker &link) : keys(read_header(in)), state(in, link) {}

CallContext::CallContext(Decoder &in, ffi::Worker &link)
    : WorkContext(in, link), streams(keys, state.mode == StateMode::SetUp) {
  // Work that all workers run gets different random numbers on each. A future gets the same on any
  // worker.
  streams.begin(state.mode == StateMode::SetUp ? ffi::task_number() : 0);
}

} // namespace parhive
