// What goes before each future, block and command: the client's state, and its random streams.
#pragma once

#include "state/random_streams.h"
#include "state/state_import.h"

namespace parhive {

// The client's side. The state is there for workers to ask for while this lives.
class ExportedState {
public:
  ExportedState() : number(StateView::keep(false)) {}
  ~ExportedState();
  ExportedState(const ExportedState &) = delete;
  ExportedState &operator=(const ExportedState &) = delete;

  const std::uint64_t number;
  StateView &view() const { return *StateView::find(number); }
};

// `state` is the number of a kept `StateView`.
void write_context(Encoder &out, std::uint64_t state, StateMode mode, const StreamKeys &keys);

// A worker's side, for as long as the work runs.
class WorkContext {
public:
  WorkContext(Decoder &in, ffi::Worker &link);

  // Keeps the first payloads of two releases from being taken for each other.
  static constexpr std::int64_t layout = 0x32'7478'6574'6e6f'ff;

  const StreamKeys keys;
  ImportedState state;
};

// The same for work that is not a loop.
class CallContext : public WorkContext {
public:
  CallContext(Decoder &in, ffi::Worker &link);

private:
  DerivedStreams streams;
};

} // namespace parhive
