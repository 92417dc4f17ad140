// What Rust asks of a client's Octave when it makes or submits a job.
#include "environment.h"
#include "public_call.h"
#include "workspace.h"

namespace parhive {
namespace {

std::unique_ptr<Encoder> callers_workspace(ffi::Encoding &mentions) {
  const octave::unwind_action restore(
      [own = evaluator().current_call_stack_frame_number()] { evaluator().restore_frame(own); });
  evaluator().goto_caller_frame();
  return encode_workspace(&mentions);
}

std::unique_ptr<Encoder> encoded(const ffi::Source &source, ffi::Encoding &mentions) {
  if (source.kind == ffi::SourceKind::Workspace)
    return callers_workspace(mentions);
  auto out = std::make_unique<Encoder>();
  octave_value_list picks;
  for (const ffi::Pick &pick : source.picks)
    picks.append(picked(pick));
  if (source.kind == ffi::SourceKind::State) {
    out->number(static_cast<std::int64_t>(source.packages.size()));
    for (const rust::String &package : source.packages)
      out->text(std::string(package));
    write_stored_state(*out, mentions);
    return out;
  }
  out->mentions = &mentions;
  if (source.kind == ffi::SourceKind::Text)
    out->value(as_text(source.text));
  else
    out->value(source.kind == ffi::SourceKind::Cell ? octave_value(Cell(picks)) : picks(0));
  return out;
}

} // namespace

bool ffi::encode(const Source &source, Encoding &into) noexcept {
  return deferring(false, [&] {
    try {
      into.take_bytes(encoded(source, into)->payload());
    } catch (const Refusal &refusal) {
      error_with_id("parhive:cannotSend", "a job cannot take %s", refusal.reason.c_str());
    }
    return true;
  });
}

rust::Vec<std::uint8_t> ffi::load_path() noexcept {
  return as_vec(interpreter().get_load_path().path());
}

rust::Vec<std::uint8_t> ffi::octave_prefix() noexcept {
  return as_vec(octave::config::octave_home());
}

} // namespace parhive
