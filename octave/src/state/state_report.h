// What a chunk has read and changed of the state outside the loop's variables. A worker writes it,
// and `state_changes.cc` checks and applies it on the client.
#pragma once

#include "codec/codec.h"

namespace parhive {

struct StateEvent {
  enum class Kind {
    // Of what the chunk had not set itself. The value lists the fields that it had.
    Read,
    // The same, of a variable that was unset and stayed so.
    ReadOfUnset,
    // Only of whether it is empty.
    Probe,
    Change,
    // An assignment of the value that it had.
    Rewrite,
    // The value is a set-up's, or undefined if it cannot leave the worker.
    SetUp,
    FirstValue,
    // A patch for a table. The detail is 1 if it holds the whole table.
    Entries,
    // What a worker's set-up had left in a struct whose fields then changed.
    Origin,
  };

  Kind kind;
  // Empty for an object among the loop's variables.
  std::string key;
  // The field or property; empty for the whole.
  std::string field = {};
  octave_value value = {};
  // The number of the handle object within the variable, or -1.
  std::int64_t object = -1;
  // For a first value, its digest. For a change, whether it has come after a set-up.
  std::int64_t detail = 0;
  // For messages: what has changed.
  std::string what = {};
  // The worker has made the object itself, so the value is not sent.
  bool is_own_object = false;
  // The change has added to a number, which every iteration is likely to do.
  bool is_total = false;
};

using StateReport = std::vector<StateEvent>;

// Why a loop must run in order, and what to do.
std::string dependence_on(const std::string &what);

void write_report(Encoder &out, const StateReport &report);
StateReport read_report(Decoder &in);

} // namespace parhive
