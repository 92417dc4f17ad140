// The client's globals, persistent variables and appdata: which it has, and which of their values
// are only its own set-up. `state_export.h` offers them to workers.
#pragma once

#include "state/function_state.h"
#include "state/snapshot.h"

namespace parhive {

struct StateVersion;

struct ClientVariable {
  StatePlace place;
  // What a loop has left in a persistent variable whose function has not run here.
  octave_value pending = {};
  // As this process's own set-up left it.
  std::optional<Snapshot> set_up = {};
  // Each process does that set-up before it reads the variable.
  bool is_private = false;
  // The set-up is past, so a worker's own must not overwrite the value.
  bool is_past_set_up = false;
  // A loop has brought its value from a worker that has done the set-up, so the client's own must
  // not overwrite that either.
  bool is_set_up_elsewhere = false;
  // As a command for all processes left it.
  std::optional<Snapshot> set_on_all = {};

  // The last version is held only if it is small, or if a worker has asked for it.
  std::shared_ptr<StateVersion> held = {};
  std::weak_ptr<StateVersion> latest = {};
  bool is_wanted = false;
  // The bytes that Octave may have copied because futures held the value.
  std::size_t copied = 0;
  // Where the value lay that a future last held, which may have finished since.
  const void *held_address = nullptr;

  octave_value get() const;
  void put(const octave_value &value);
};

ClientVariable &client_variable(const std::string &key);
using StateVisitor = std::function<void(ClientVariable &, const octave_value &)>;
// Those that are set, but for the base workspace's.
void each_client_variable(const StateVisitor &visit);
void each_base_variable(const StateVisitor &visit);
bool is_held_for_futures(const octave_value &value);
// How often `clear` has named each function. The empty name stands for all.
const std::map<std::string, std::int64_t> &function_clears();

// From now on, follows `clear` and what is set in the root object.
void watch_client_state();
// Finds the persistent variables that were set before the package was loaded.
void find_earlier_state();
// These run a declaration, and a statement of a function's set-up.
void declare_on_client(octave::tree_decl_command &declaration, const std::function<void()> &run);
void set_up_on_client(const ffi::StatementFacts &facts, const std::function<void()> &run);
// Runs a command that workers run too. What it sets is then each process's own.
void run_setting_own_state(const std::function<void()> &command);

} // namespace parhive
