// The client's side: checks what a loop's chunks have done to shared state, and applies it in
// order.
#pragma once

#include "state/state_export.h"
#include "state/state_report.h"

namespace parhive {

// A chunk has missed a change. If it runs again with the state as it is now, it may change no more.
struct OutdatedRead : Refusal {
  std::string what;
};

class StateChanges {
public:
  // The loop's variables are those of the current frame.
  StateChanges(const ffi::PlanFacts &facts, StateView &view);

  // Throws a `Refusal` if the chunk has missed an earlier one's change. `handles` are the objects
  // that it was sent.
  void check(const StateReport &report, const Handles &handles) const;
  // The chunks that come next have begun with this state.
  void restart_from(StateView &newer);
  void apply(const StateReport &report, const Handles &handles);
  // Puts back all that has been applied since the second was last called.
  void undo();
  void forget_undoing();

  // Whether a change has stayed on its worker, so that the client could not go on after this chunk.
  static bool leaves_changes_behind(const StateReport &report);

private:
  struct Part {
    std::string key, field;
  };

  StateView *view;
  // The loop's own variables that other code can reach too; true for those that it assigns.
  std::map<std::string, bool> aliases;
  // A chunk can be sent newer variables, but not newer handle objects or a newer environment.
  rust::Box<ffi::Ledger> renewable = ffi::new_ledger(), lasting = ffi::new_ledger();
  // By part: the last change.
  std::map<std::string, StateEvent> changes;
  // By key: the digest of what the first chunk has filled it with.
  std::map<std::string, std::int64_t> fills;
  std::set<std::string> assigned, undoable;
  std::vector<std::function<void()>> undoings;

  octave::cdef_object object_of(const StateEvent &event, const Handles &handles) const;
  Part part_of(const StateEvent &event, const Handles &handles) const;
  void check_read(const StateEvent &event, const Part &part) const;
  ffi::Ledger &ledger_of(const StateEvent &event) const;
  void check_alias(const StateEvent &event) const;
  void put(const std::string &key, const octave_value &value);
  void apply_fill(const StateEvent &event);
  void apply_change(const StateEvent &event, const Handles &handles);
};

} // namespace parhive
