// What workers follow of the client: folder, path, settings, and functions defined at the prompt or
// in scripts.
#pragma once

#include "settings.h"

namespace parhive {

// Returns Octave's complaint if it fails.
std::string try_loading_package(const std::string &name);
void warn_of_missing_folders(const ffi::Place &place);

// Stays where it is if there is no such folder.
void enter_folder(const std::string &folder);

class Environment {
public:
  Environment();
  void adopt(Decoder &in);
  // Before each loop or command: undoes a body's `cd`, and forgets functions if a file was edited.
  void refresh(bool files_were_edited);

private:
  const std::string first_path;
  // The first path with the client's packages loaded.
  std::string own_path;
  std::string folder, path;
  std::vector<std::string> packages;
  std::pair<double, std::uint64_t> last_scan;
  Functions functions;

  void adopt_packages(const ffi::Place &place);
  void adopt_path(const ffi::Place &place, double prompt_time);
};

} // namespace parhive
