// What workers follow of the client: folder, path, settings, environment variables, and functions
// defined at the prompt or in scripts.
#pragma once

#include "codec.h"

namespace parhive {

// The same state gives the same bytes, so a worker is told only of changes.
std::string encode_environment(const ffi::Pool &pool);

// Stays where it is if there is no such folder.
void enter_folder(const std::string &folder);

// The same settings and functions for a job, in a form that any release and any Octave can read.
void write_stored_state(Encoder &out, ffi::Encoding &mentions);
void adopt_stored_state(Decoder &in);

class Environment {
public:
  Environment();
  void adopt(Decoder &in);
  // Before each loop or command: undoes a body's `cd`, and forgets functions if a file was edited.
  void refresh(bool files_were_edited);

private:
  const std::string first_path;
  std::string folder, path;
  double prompt_time = 0;
  std::map<std::string, std::string> variables;
  std::map<std::string, octave_value> functions;

  void adopt_path(Decoder &in);
  void adopt_variables(Decoder &in);
  void adopt_functions(Decoder &in);
};

} // namespace parhive
