#include "worker/environment.h"

#include "interp/builtins.h"
#include "worker/libraries.h"

#include <atomic>
#include <csignal>
#include <filesystem>
#include <set>
#include <unistd.h>

namespace parhive {
namespace {

// Empty if it has been removed.
std::string current_folder() {
  std::error_code removed;
  return std::filesystem::current_path(removed);
}

// Keeps an interrupt until its end. A path that is half set lacks even Octave's own functions.
class Uninterrupted {
public:
  Uninterrupted() {
    struct sigaction noting = {};
    noting.sa_handler = [](int) { has_come = true; };
    noting.sa_flags = SA_RESTART;
    sigaction(SIGINT, &noting, &stock);
    if (octave_interrupt_state > 0) {
      octave_interrupt_state = 0;
      has_come = true;
    }
  }
  Uninterrupted(const Uninterrupted &) = delete;
  ~Uninterrupted() {
    sigaction(SIGINT, &stock, nullptr);
    if (has_come.exchange(false))
      raise(SIGINT);
  }

private:
  static inline std::atomic<bool> has_come = false;
  struct sigaction stock = {};
};

void rescan_path() {
  const Uninterrupted whole;
  const WithoutWarnings quietly;
  interpreter().get_load_path().update();
  Vlast_prompt_time.stamp();
}

// A folder's PKG_ADD is how a package loads. It runs only for one that is not on the `known` path,
// since a second run could undo what has been set since.
void set_path(const std::string &wanted, const std::string &known) {
  octave::load_path &folders = interpreter().get_load_path();
  const auto stock = folders.get_add_hook();
  const octave::unwind_action restore([&] { folders.set_add_hook(stock); });
  folders.set_add_hook([&stock, list = ":" + known + ":"](const std::string &folder) {
    if (stock && list.find(":" + folder + ":") == std::string::npos)
      stock(folder);
  });
  const WithoutWarnings quietly;
  folders.set(wanted, false, true);
  Vlast_prompt_time.stamp();
}

} // namespace

std::string try_loading_package(const std::string &name) {
  try {
    interpreter().feval("pkg", ovl("load", name));
    return "";
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    return failure.message();
  }
}

void warn_of_missing_folders(const ffi::Place &place) {
  static auto &warned = *new std::set<std::string>;
  std::istringstream list(as_text(place.missing));
  for (std::string folder; std::getline(list, folder, ':');)
    if (warned.insert(folder).second)
      warning_with_id("parhive:job:missingPath",
                      "this node has no folder %s. To send it along, name it in AttachedFiles "
                      "instead of AdditionalPaths.",
                      folder.c_str());
}

bool enter_folder(const std::string &folder) {
  if (folder == current_folder())
    return true;
  // Octave cannot leave a folder that has been removed, so the system does that first.
  if (chdir(folder.c_str()) != 0)
    return false;
  const WithoutWarnings quietly;
  interpreter().chdir(folder);
  // Octave checks which file a name means only after a prompt.
  Vlast_prompt_time.stamp();
  return true;
}

void keep_set_up() { ffi::keep_folder(); }

BlockSetUp::BlockSetUp(const ffi::BlockOrder &block) {
  if (!block.source.empty())
    before = current();
}

BlockSetUp::State BlockSetUp::current() {
  return {current_folder(), path_text(), as_text(ffi::own_variables()), Settings::current()};
}

void BlockSetUp::keep() const {
  if (!before)
    return;
  const State now = current();
  if (now.folder != before->folder) {
    keep_set_up();
    ffi::report_set_up("current folder");
  }
  if (now.path != before->path)
    ffi::report_set_up("path");
  if (now.variables != before->variables)
    ffi::report_set_up("environment variables");
  if (!now.settings.is_same_as(before->settings))
    ffi::report_set_up("warning states or other settings");
}

Environment::Environment()
    : first_path(interpreter().get_load_path().path()), own_path(first_path),
      resolved_path(first_path) {}

void Environment::adopt(Decoder &in) {
  const Uninterrupted whole;
  // What the client's packages set as they load here is no set-up of this worker's.
  const Settings own = Settings::current();
  const ffi::Place place = ffi::pool_place();
  folder = as_text(place.folder);
  ffi::note_clients_folder(folder);
  return_to_folder();
  adopt_packages(place);
  adopt_path(place, in.value().double_value());
  settings.adopt(in, own);
  warn_of_missing_folders(place);
  // That is where attached files are meant to be found.
  if (!place.front.empty() || place.shipments > 0)
    interpreter().get_error_system().disable_warning("Octave:data-file-in-path");
}

// One that this node lacks is named by the error of whatever calls it.
void Environment::adopt_packages(const ffi::Place &place) {
  std::vector<std::string> wanted;
  for (const rust::String &name : place.packages)
    wanted.emplace_back(name);
  if (wanted == packages)
    return;
  const WithoutWarnings quietly;
  octave::load_path &folders = interpreter().get_load_path();
  const std::string before = folders.path();
  set_path(first_path, first_path);
  std::for_each(wanted.begin(), wanted.end(), try_loading_package);
  const std::string loaded = folders.path();
  const std::string merged = as_text(ffi::merge_paths(own_path, loaded, before));
  set_path(merged, merged);
  resolved_path = as_text(ffi::merge_paths(own_path, loaded, resolved_path));
  own_path = loaded;
  packages = wanted;
}

// Returns whether it has set the path, which scans each folder.
bool Environment::follow_path() {
  // The functions in the client's folder are found from the worker's own too.
  const std::string front = is_in_own_folder ? folder + ":" : "";
  const std::string own = interpreter().get_load_path().path();
  const std::string resolved = as_text(ffi::resolve_path(front + path, folder));
  const std::string merged = as_text(ffi::merge_paths(resolved_path, resolved, own));
  if (merged != own)
    set_path(merged, front + own);
  resolved_path = resolved;
  return merged != own;
}

void Environment::adopt_path(const ffi::Place &place, double prompt_time) {
  path = as_text(place.front) + (place.path.empty() ? own_path : as_text(place.path)) +
         (place.back.empty() ? "" : ":" + as_text(place.back));
  bool may_have_new_files = std::exchange(last_scan, {prompt_time, place.shipments}) != last_scan;
  if (const auto now = std::tuple(path, folder, is_in_own_folder); now != followed) {
    may_have_new_files &= !follow_path();
    followed = now;
  }
  if (may_have_new_files)
    rescan_path();
}

void Environment::return_to_folder() {
  // Its own may have been a scratch folder, which is gone.
  const std::string own = as_text(ffi::own_folder());
  is_in_own_folder = !own.empty() && enter_folder(own);
  if (!is_in_own_folder)
    enter_folder(folder);
}

void Environment::refresh(bool files_were_edited) {
  return_to_folder();
  if (bool &was_in_own_folder = std::get<bool>(followed); was_in_own_folder != is_in_own_folder) {
    const Uninterrupted whole;
    follow_path();
    was_in_own_folder = is_in_own_folder;
  }
  if (files_were_edited) {
    symbols().clear_functions(false);
    rescan_path();
  }
  unload_rebuilt_libraries();
}

} // namespace parhive
