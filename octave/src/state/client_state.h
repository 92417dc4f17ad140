// Tracks the client's globals, persistent variables and appdata: which exist, and which values come
// only from a set-up (see `lazy_init_scope.h`). `export.h` offers them to workers.
#pragma once

#include "state/function_state.h"
#include "state/snapshot.h"

namespace parhive {

struct StateVersion;

struct ClientVariable {
  StateLocation location;
  // The value that a loop has left in a persistent variable whose function has not yet run on the
  // client.
  octave_value pending = {};
  // The value that this process's own set-up produced.
  std::optional<Snapshot> set_up = {};
  // Every process runs that set-up before it reads the variable, so the set-up's value is never
  // sent.
  bool is_private = false;
  // The set-up has already run, so a worker's own set-up must not overwrite the value.
  bool is_past_set_up = false;
  // The value came from a worker that had run the set-up, so the client's own set-up must not
  // overwrite it either.
  bool is_set_up_elsewhere = false;
  // The value that a command for all processes, such as `pctRunOnAll`, left in the variable.
  std::optional<Snapshot> set_on_all = {};

  // The latest version, which is held only if it is small or a worker has requested it.
  std::shared_ptr<StateVersion> held = {};
  std::weak_ptr<StateVersion> latest = {};
  bool is_wanted = false;
  // The bytes that Octave may have copied because futures held the value.
  std::size_t copied = 0;
  // The address of the value that a future last held. That future may have finished since.
  const void *held_address = nullptr;

  octave_value get() const;
  void put(const octave_value &value);
};

ClientVariable &client_variable(const std::string &key);
using StateVisitor = std::function<void(ClientVariable &, const octave_value &)>;
// Visits the variables that are set, except those of the base workspace.
void each_client_variable(const StateVisitor &visit);
void each_base_variable(const StateVisitor &visit);
bool is_held_for_futures(const octave_value &value);
// How often `clear` has named each function. The empty name stands for all.
const std::map<std::string, std::int64_t> &function_clears();

// Starts tracking `clear`, and `set` on the root object.
void watch_client_state();
// Finds the persistent variables that were set before the package was loaded.
void find_earlier_state();
// These run a declaration or a set-up statement through `run`, and record what it sets.
void declare_on_client(octave::tree_decl_command &declaration, const std::function<void()> &run);
void set_up_on_client(const ffi::StatementFacts &facts, const std::function<void()> &run);
// Runs a command that the workers run too. Each process then keeps its own copy of what the command
// sets.
void run_setting_own_state(const std::function<void()> &command);

} // namespace parhive
