// Names and accesses shared state: the locations outside a loop's variables where a program keeps
// values.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

enum class StateKind : char {
  Global = 'g',
  Persistent = 'p',
  Appdata = 'a',
  // The root object's UserData. Its key has no name.
  UserData = 'u',
  Base = 'b',
  Environment = 'e',
  // Not a location: counts how often the client has cleared one function, or all.
  Clear = 'c',
};

// A key is a kind followed by a name, and means the same in every process. A persistent variable's
// key continues with its function and its file, each after a line break.
inline std::string state_key(StateKind kind, const std::string &name) {
  return static_cast<char>(kind) + name;
}
inline StateKind kind_of(const std::string &key) { return static_cast<StateKind>(key.at(0)); }
// Such as "the global 'total'".
std::string describe_state(const std::string &key);
// The arguments of `clear` that remove a persistent variable: the names of its function and of its
// file.
std::vector<std::string> names_to_clear(const std::string &key);

octave_scalar_map root_appdata();

struct StateLocation {
  std::string key;
  // These two locate a persistent variable, which is unset once its function has been cleared.
  WeakScope scope = {};
  std::size_t offset = 0;

  // Undefined stands for unset.
  octave_value get() const;
  void put(const octave_value &value) const;
};

// Whether these arguments of `get` or `set` name the root's UserData.
bool names_user_data(const octave_value_list &arguments);

// Returns the struct `onto` with the fields of `from` copied over it, except those named in `own`.
octave_value overlaid(const octave_value &onto, const octave_value &from, const Cell &own);

} // namespace parhive
