// A worker's copies of the client's state. `export.cc` writes what this reads.
#pragma once

#include "state/export.h"
#include "state/object_tracking.h"
#include "state/report.h"

namespace parhive {

// Marks a value that this worker has sent to the client, whose version there is not known yet.
constexpr std::int64_t unknown_version = INT64_MAX;

// A worker's copy of one of the client's values.
struct ImportedValue {
  std::int64_t version = no_version;
  octave_value set_up_part = {};
  bool is_private = false, is_past_set_up = false;
  octave_value value = {};
  // The handle objects in the value: those that the client has numbered, and those that `loadobj`
  // has made here.
  std::vector<octave::cdef_object> objects = {}, loaded = {};
};

// What the running piece of work does to a variable.
struct VariableUse {
  // Whether the variable's changes are reported or undone.
  bool is_tracked = false;
  octave_value start;
  ObjectTracker objects;
  // The fields that the running chunk has used. The empty name stands for the whole variable.
  std::set<std::string> read, set, set_before_whole_read;
  bool is_probed = false, is_read_unguarded = false;
  std::uint64_t accumulations = 0;
  ffi::LazyInit lazy_init = ffi::LazyInit::None;
  // Whether a lazy init's guard has found the variable unset.
  bool was_missing = false;
  // The table's entries before the chunk first added to it.
  std::optional<octave_value> table;
};

// One global, persistent variable or other piece of shared state. It lasts from one piece of work
// to the next.
class ImportedVariable {
public:
  explicit ImportedVariable(StateLocation location) : location(std::move(location)) {}

  const StateLocation location;
  ImportedValue client_value;
  // Whether this process's own set-up produced the value.
  bool is_set_up = false;
  bool is_process_bound = false;
  // A command or an spmd block has set the variable, so it is private until the client changes it.
  bool is_worker_private = false;
  std::int64_t clears = 0;
  // If this worker has changed the variable as part of a cache, the variables that must stay
  // consistent with it.
  std::vector<StateLocation> cached_with;

  void take_client_value(ImportedValue value);
  // After the worker's set-up has run, restores whatever the client has changed since its own
  // set-up.
  void reapply();
  void reset();

  std::optional<VariableUse> use;

  void begin_use(bool is_tracked);
  void note(ffi::StateAccess access, const std::string &field = "");
  // Makes the current value count as the one that the chunk began with.
  void keep_changes(bool may_have_new_objects);
  // Whether the running chunk has read a part of the variable, and then changed that part.
  bool is_rewritten() const;
  void add_reads(StateReport &report) const;
  void add_changes(StateReport &report, bool returns_set_up);
  void roll_back();

private:
  std::vector<octave::cdef_object> own_objects;

  void track_objects();
  void add_lazy_init(StateReport &report, bool returns_set_up);
  void add_ordinary_changes(StateReport &report) const;
  void add_field_changes(const octave_value &now, StateReport &report) const;
};

void add_object_reads(const ObjectTracker &tracker, const std::string &key, StateReport &report);
void add_object_changes(const ObjectTracker &tracker, const std::string &key, StateReport &report);

// The client's state as one loop, future, block or command must see it.
class ImportedState {
public:
  ImportedState(Decoder &in, ffi::Worker &link);
  ~ImportedState();
  ImportedState(const ImportedState &) = delete;
  ImportedState &operator=(const ImportedState &) = delete;

  // Null between pieces of work, and in any process that is not a pool's worker.
  static inline ImportedState *current = nullptr;

  const StateMode mode;
  const std::int64_t view;
  std::vector<ImportedVariable *> used;
  // Whether the running chunk has changed the path, or used a name that is valid only in this
  // process.
  bool has_changed_path = false, has_process_name = false;

  // Gives the variable the client's value, unless it already has that version. Then it runs
  // `declare`.
  ImportedVariable &use(
      const StateLocation &location, const std::function<void()> &declare = [] {});
  std::vector<std::string> base_names();
  static std::vector<std::string> listed_names(StateKind kind);
  // Records a read of the whole environment, as by a shell command.
  void note_environment_read();

  StateReport reads() const;
  void add_changes(StateReport &report);
  void roll_back();

private:
  ffi::Worker &link;
  std::optional<Cell> set_before_environment_read;

  void update(ImportedVariable &variable);
  std::optional<ImportedValue> request_value(const std::string &key, std::int64_t known,
                                             std::int64_t listed = no_version);
};

} // namespace parhive
