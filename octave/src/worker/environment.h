// Keeps a worker in step with the client's folder, path, settings, and functions defined at the
// prompt or in scripts. Only the client's changes are applied, so what the worker has set up for
// itself stays.
#pragma once

#include "worker/settings.h"

namespace parhive {

// Returns Octave's error message, or "" on success.
std::string try_loading_package(const std::string &name);
void warn_of_missing_folders(const ffi::WorkerPaths &paths);

// Changes the current folder. If there is no such folder, it changes nothing and returns false.
bool enter_folder(const std::string &folder);

// Keeps the worker's current folder as part of its own set-up. Its other settings last without
// this.
void keep_set_up();

// Tells the client which settings a block has changed, since a replacement worker would lack them.
class BlockSetUp {
public:
  explicit BlockSetUp(const ffi::BlockCommand &block);
  // Call this once the block has succeeded.
  void keep() const;

private:
  struct State {
    std::string folder, path, variables;
    Settings settings;
  };
  static State current();
  // Empty for an operation on distributed arrays.
  std::optional<State> before;
};

class Environment {
public:
  Environment();
  void apply(Decoder &in);
  // Runs before each loop or command. It undoes a body's `cd`, and clears functions if a file was
  // edited.
  void refresh(bool files_were_edited);

private:
  const std::string initial_path;
  // `initial_path` with the client's packages loaded.
  std::string own_path;
  // The client's folder and path, as last received.
  std::string folder, path;
  bool is_in_own_folder = false;
  // The client's path as Octave names it here. `synced` holds the path, folder and
  // `is_in_own_folder` that it was computed from.
  std::string resolved_path;
  std::tuple<std::string, std::string, bool> synced;
  std::vector<std::string> packages;
  std::pair<double, std::uint64_t> last_scan;
  SettingsSync settings;

  void return_to_folder();
  bool sync_path();
  void apply_packages(const ffi::WorkerPaths &paths);
  void apply_path(const ffi::WorkerPaths &paths, double prompt_time);
};

} // namespace parhive
