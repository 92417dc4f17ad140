// A worker's copies of the client's state. `state_export.cc` writes what this reads.
#pragma once

#include "state/object_tracking.h"
#include "state/state_export.h"
#include "state/state_report.h"

namespace parhive {

// The version of a value that the client may have got from this worker.
constexpr std::int64_t unknown_version = INT64_MAX;

// The client's value as a worker has it.
struct ImportedValue {
  std::int64_t version = no_version;
  octave_value own = {};
  bool is_private = false, is_past_set_up = false;
  octave_value value = {};
  // The handle objects in it, as the client has numbered them, and those that it has not.
  std::vector<octave::cdef_object> objects = {}, loaded = {};
};

// What the running piece of work does to a variable.
struct VariableUse {
  // Its changes are reported or undone.
  bool is_tracked = false;
  octave_value start;
  ObjectTracker objects;
  // In the running chunk. The empty name stands for the whole.
  std::set<std::string> read, set, set_before_whole_read;
  bool is_probed = false, is_read_unguarded = false;
  std::uint64_t accumulations = 0;
  ffi::Fill fill = ffi::Fill::None;
  // Its guard has found it unset.
  bool was_missing = false;
  // The entries that it had before the chunk's first fill of it as a table.
  std::optional<octave_value> table;
};

// One global, persistent variable or the like. It lasts from one piece of work to the next.
class ImportedVariable {
public:
  explicit ImportedVariable(StatePlace place) : place(std::move(place)) {}

  const StatePlace place;
  ImportedValue clients;
  // This process's own set-up has made its value.
  bool is_set_up = false;
  bool is_process_bound = false;
  // A command or an spmd block has set it, so it is private until the client changes it.
  bool is_workers_own = false;
  std::int64_t clears = 0;
  // If a cache has changed it here, the variables that it must stay in step with.
  std::vector<StatePlace> cached_with;

  void adopt(ImportedValue value);
  // Undoes what the worker's own set-up has just done to a value that the client has set since its.
  void reapply();
  void reset();

  std::optional<VariableUse> use;

  void begin_use(bool is_tracked);
  void note(ffi::Touch touch, const std::string &field = "");
  // What it holds now counts as the value that the chunk began with.
  void accept(bool may_have_new_objects);
  // Whether the running chunk has read a part of it, and then changed that.
  bool is_rewritten() const;
  void add_reads(StateReport &report) const;
  void add_changes(StateReport &report, bool returns_set_up);
  void roll_back();

private:
  std::vector<octave::cdef_object> own_objects;

  void track_objects();
  void add_fill(StateReport &report, bool returns_set_up);
  void add_ordinary_changes(StateReport &report) const;
  void add_field_changes(const octave_value &now, StateReport &report) const;
};

void add_object_reads(const ObjectTracker &tracker, const std::string &key, StateReport &report);
void add_object_changes(const ObjectTracker &tracker, const std::string &key, StateReport &report);

// The client's state as one loop, future, block or command is to see it.
class ImportedState {
public:
  ImportedState(Decoder &in, ffi::Worker &link);
  ~ImportedState();
  ImportedState(const ImportedState &) = delete;
  ImportedState &operator=(const ImportedState &) = delete;

  // Null between pieces of work, and in any other process.
  static inline ImportedState *current = nullptr;

  const StateMode mode;
  const std::int64_t view;
  std::vector<ImportedVariable *> used;
  // What the running chunk has done that means something only in this process.
  bool has_changed_path = false, has_own_name = false;

  // Gives the variable the client's value, unless it has that version. `declare` runs after that.
  ImportedVariable &use(
      const StatePlace &place, const std::function<void()> &declare = [] {});
  std::vector<std::string> base_names();
  static std::vector<std::string> listed_names(StateKind kind);
  // Reads of the environment as a whole, as by a command.
  void note_environment_read();

  StateReport reads() const;
  void add_changes(StateReport &report);
  void roll_back();

private:
  ffi::Worker &link;
  std::optional<Cell> set_before_environment_read;

  void update(ImportedVariable &variable);
  std::optional<ImportedValue> ask(const std::string &key, std::int64_t known,
                                   std::int64_t listed = no_version);
};

} // namespace parhive
