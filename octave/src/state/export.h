// Offers the client's state to workers. Each piece of work carries a list of versions, and a worker
// requests a value when its code first uses it. `import.cc` reads what this writes.
#pragma once

#include "state/client_state.h"

namespace parhive {

// Special version numbers. This one means that the client has no value to send.
constexpr std::int64_t no_version = 0;
// A command has set the variable in every process, so the worker keeps its own value.
constexpr std::int64_t own_version = -1;
// The list does not give the version, so the worker must request it.
constexpr std::int64_t unlisted_version = -2;

enum class StateAnswer { Unchanged, Value, Refused };

// How long a worker keeps the changes that its work makes to the state.
enum class StateMode {
  // Each chunk reports its changes, and undoes them.
  Loop,
  // Changes to the client's values are undone when the future ends.
  Future,
  // What the work sets is private to the worker from then on.
  SetUp,
  // Changes stay until the client's value changes.
  Private,
};

struct StateVersion {
  std::string key;
  std::int64_t number = no_version;
  Snapshot snapshot{};
  // Whether the snapshot has the handle objects' properties.
  bool is_deep = false;
  // The value's address, if the value is too costly to hold. `snapshot` is then empty.
  const void *address = nullptr;
  // What is unchanged since the client's set-up: true for the whole value, or a cell of field
  // names.
  octave_value set_up_part = {};
  bool is_private = false, is_past_set_up = false, is_offered = false;
  std::optional<rust::Box<ffi::Encoding>> dependencies = {};
  // The handle objects in the value, indexed by the numbers that workers use for them.
  std::vector<octave::cdef_object> sent_objects = {};

  ~StateVersion();
};

// The client's shared state at one moment.
class StateView {
public:
  // A future needs `holds_base`, since the client keeps running and may change the base workspace.
  explicit StateView(bool holds_base);

  // Creates a view in the table of kept values, and returns its number. Workers can request values
  // by that number while it is kept.
  static std::uint64_t keep(bool holds_base);
  static StateView *find(std::uint64_t number);

  void write(Encoder &out, std::uint64_t number, StateMode mode) const;
  // Returns null if the client has no such value.
  StateVersion *version(const std::string &key);

  // If set, large arrays go into the broadcast cache, so that the workers of a node share them.
  ffi::Broadcasts *broadcasts = nullptr;

private:
  bool holds_base;
  std::vector<std::shared_ptr<StateVersion>> listed, of_base;
};

std::unique_ptr<Encoder> answer_state_request(Decoder question);

} // namespace parhive
