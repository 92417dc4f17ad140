// What workers follow of the client: folder, path, settings, and functions defined at the prompt or
// in scripts. They apply its changes, so what they have set up for themselves stays.
#pragma once

#include "worker/settings.h"

namespace parhive {

// Returns Octave's complaint if it fails.
std::string try_loading_package(const std::string &name);
void warn_of_missing_folders(const ffi::Place &place);

// Stays where it is, and returns false, if there is no such folder.
bool enter_folder(const std::string &folder);

// What this worker has now is its own set-up. Only its folder would not last without this.
void keep_set_up();

// Tells the client what a block has set up, since a replacement of this worker would lack it.
class BlockSetUp {
public:
  explicit BlockSetUp(const ffi::BlockOrder &block);
  // Once the block has succeeded.
  void keep() const;

private:
  struct State {
    std::string folder, path, variables;
    Settings settings;
  };
  static State current();
  // None for an operation on distributed arrays.
  std::optional<State> before;
};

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
  // The client's, as they were last adopted.
  std::string folder, path;
  bool is_in_own_folder = false;
  // The client's path as Octave names it here, and those three as they were when it was made.
  std::string resolved_path;
  std::tuple<std::string, std::string, bool> followed;
  std::vector<std::string> packages;
  std::pair<double, std::uint64_t> last_scan;
  SettingsFollower settings;

  void return_to_folder();
  bool follow_path();
  void adopt_packages(const ffi::Place &place);
  void adopt_path(const ffi::Place &place, double prompt_time);
};

} // namespace parhive
