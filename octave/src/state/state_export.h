// Offers the client's state to workers. Each piece of work lists its versions, and a worker asks
// for a value when its code first uses it. `state_import.cc` reads what this writes.
#pragma once

#include "state/client_state.h"

namespace parhive {

// In place of a version's number.
constexpr std::int64_t no_version = 0;
// A command has set it in every process.
constexpr std::int64_t own_version = -1;
// The worker must ask.
constexpr std::int64_t unlisted_version = -2;

enum class StateAnswer { Unchanged, Value, Refused };

// How long a worker keeps what its work does to the state.
enum class StateMode {
  // Each chunk reports its changes, and undoes them.
  Loop,
  // What it changes of the client's values is undone.
  Future,
  // What it sets is the worker's own from then on.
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
  // Where the value was, if it is too costly to hold; `snapshot` is then empty.
  const void *address = nullptr;
  // True if it is as the client's set-up left it, or else the fields that are.
  octave_value own = {};
  bool is_private = false, is_past_set_up = false, is_offered = false;
  std::optional<rust::Box<ffi::Encoding>> mentions = {};
  // The handle objects in it, by the numbers that workers know them by.
  std::vector<octave::cdef_object> sent_objects = {};

  ~StateVersion();
};

// The state at one moment.
class StateView {
public:
  // The client goes on beside a future, so that needs the base workspace held too.
  explicit StateView(bool holds_base);

  // The number by which workers name it; it is theirs to ask for while it is kept.
  static std::uint64_t keep(bool holds_base);
  static StateView *find(std::uint64_t number);

  void write(Encoder &out, std::uint64_t number, StateMode mode) const;
  // Null if the client has none.
  StateVersion *version(const std::string &key);

  // Large arrays go among these, so that the workers of a node share them.
  ffi::Broadcasts *broadcasts = nullptr;

private:
  bool holds_base;
  std::vector<std::shared_ptr<StateVersion>> listed, of_base;
};

std::unique_ptr<Encoder> answer_state_request(Decoder question);

} // namespace parhive
