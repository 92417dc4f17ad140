// The client's side: checks what a loop's chunks have done to shared state, and applies it in
// order.
#pragma once

#include "state_export.h"
#include "state_report.h"

namespace parhive {

class StateChanges {
public:
  // The loop's variables are those of the current frame.
  StateChanges(const ffi::PlanFacts &facts, StateView &view);

  // Throws a `Refusal` if the chunk has missed an earlier one's change. `handles` are the objects
  // that it was sent.
  void check(const StateReport &report, const Handles &handles) const;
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

  StateView &view;
  // The loop's own variables that other code can reach too; true for those that it assigns.
  std::map<std::string, bool> aliases;
  rust::Box<ffi::Ledger> ledger = ffi::new_ledger();
  std::map<std::string, std::string> descriptions;
  // By key: the digest of what the first chunk has filled it with.
  std::map<std::string, std::int64_t> fills;
  std::set<std::string> assigned, undoable;
  std::vector<std::function<void()>> undoings;

  octave::cdef_object object_of(const StateEvent &event, const Handles &handles) const;
  Part part_of(const StateEvent &event, const Handles &handles) const;
  void check_read(const StateEvent &event, const Part &part) const;
  void check_alias(const StateEvent &event) const;
  void put(const std::string &key, const octave_value &value);
  void apply_fill(const StateEvent &event);
  void apply_change(const StateEvent &event, const Handles &handles);
};

} // namespace parhive
