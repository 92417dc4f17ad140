// A chunk's report of the shared state that it has read and changed. A worker writes it, and
// `changes.cc` checks and applies it on the client.
#pragma once

#include "codec/codec.h"

namespace parhive {

struct StateEvent {
  enum class Kind {
    // A read of something that the chunk had not set. `value` lists the fields that it had set by
    // then.
    Read,
    // Like `Read`, for a variable that was unset and stayed unset.
    ReadOfUnset,
    // A test only of whether the variable is empty.
    Probe,
    Change,
    // An assignment that left the value unchanged.
    Rewrite,
    // `value` is the set-up's result, or undefined if that cannot leave the worker.
    SetUp,
    FirstValue,
    // `value` is a patch for a table. `detail` is 1 if the patch holds the whole table.
    Entries,
    // `value` is a struct as the worker's set-up left it, before the chunk changed its fields.
    Origin,
  };

  Kind kind;
  // Empty for a handle object in one of the loop's variables.
  std::string key;
  // The field or property; empty for the whole variable.
  std::string field = {};
  octave_value value = {};
  // The number of the handle object within the variable, or -1.
  std::int64_t object = -1;
  // For a lazy init, the digest of its value. For a change, whether it came after a set-up.
  std::int64_t detail = 0;
  // For messages: what has changed.
  std::string what = {};
  // The worker created the object itself, so the value is not sent.
  bool is_own_object = false;
  // The change adds to a running total, so every iteration is likely to repeat it.
  bool is_total = false;
};

using StateReport = std::vector<StateEvent>;

// The message for a loop whose iterations depend on each other through `what`.
std::string dependence_on(const std::string &what);

void write_report(Encoder &out, const StateReport &report);
StateReport read_report(Decoder &in);

} // namespace parhive
