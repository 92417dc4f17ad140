// The interpreter's settings, and the functions defined at the prompt or in scripts, as bytes.
#pragma once

#include "codec/codec.h"
#include "interp/script_functions.h"
#include "state/random_streams.h"
#include "worker/graphics_defaults.h"

namespace parhive {

// Reading everything anew takes longer than a future, so most changes are noticed instead.
void watch_settings();
const std::string &path_text();

// The same state gives the same bytes, so a worker is told only of changes. The first value is the
// time of the last prompt, and `SettingsFollower` reads the rest.
void write_settings(Encoder &out, ffi::Encoding *mentions);

// Those of one process at one time. Each string is an encoded part.
struct Settings {
  std::string warnings;
  bool shows_backtrace;
  std::string plain, solver_options;
  int umask;
  GraphicsDefaults graphics;

  static Settings current();
  bool is_same_as(const Settings &other) const;
};

class SettingsFollower {
public:
  // Leaves the worker with its `own` settings, but for those that the client has changed.
  void adopt(Decoder &in, const Settings &own);

private:
  std::optional<Settings> clients;
  // The client's functions, each with its encoded text.
  std::map<std::string, std::pair<std::string, octave_value>> functions;

  void adopt_functions(Decoder &&in);
};

// The same for a job, in a form that any release and any Octave can read.
void write_stored_state(Encoder &out, ffi::Encoding *mentions);
// Returns the keys of its random streams, unless an earlier release has stored it.
std::optional<StreamKeys> adopt_stored_state(Decoder &in);

} // namespace parhive
