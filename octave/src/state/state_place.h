// The places outside a loop's variables where a program keeps state.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

enum class StateKind : char {
  Global = 'g',
  Persistent = 'p',
  Appdata = 'a',
  // The root's, so it has no name.
  UserData = 'u',
  Base = 'b',
  Environment = 'e',
  // No place: the count of the client's `clear` of one function, or of all.
  Clear = 'c',
};

// A key is a kind and a name, and means the same in every process. A persistent variable's goes on
// with its function and file, each after a line break.
inline std::string state_key(StateKind kind, const std::string &name) {
  return static_cast<char>(kind) + name;
}
inline StateKind kind_of(const std::string &key) { return static_cast<StateKind>(key.at(0)); }
// Such as "the global 'total'".
std::string describe_state(const std::string &key);
// The names by which `clear` removes a persistent variable: its function's and its file's.
std::vector<std::string> names_to_clear(const std::string &key);

octave_scalar_map root_appdata();

struct StatePlace {
  std::string key;
  // For a persistent variable. It is unset once its function has gone.
  WeakScope scope = {};
  std::size_t offset = 0;

  // Undefined stands for unset.
  octave_value get() const;
  void put(const octave_value &value) const;
};

// Whether these arguments of `get` or `set` name the root's UserData.
bool names_user_data(const octave_value_list &arguments);

// A struct with the fields of `from`, but for the `own` ones, which are those of `onto`.
octave_value overlaid(const octave_value &onto, const octave_value &from, const Cell &own);

} // namespace parhive
