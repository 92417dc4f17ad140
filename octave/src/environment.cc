#include "environment.h"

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

void enter_folder(const std::string &folder) {
  // Octave cannot leave a folder that has been removed, so the system does that first.
  if (folder != current_folder() && chdir(folder.c_str()) == 0) {
    const WithoutWarnings quietly;
    interpreter().chdir(folder);
    // Octave checks which file a name means only after a prompt.
    Vlast_prompt_time.stamp();
  }
}

Environment::Environment()
    : first_path(interpreter().get_load_path().path()), own_path(first_path), path(first_path) {}

void Environment::adopt(Decoder &in) {
  const Uninterrupted whole;
  const ffi::Place place = ffi::pool_place();
  folder = as_text(place.folder);
  refresh(false);
  adopt_packages(place);
  adopt_path(place, in.value().double_value());
  for (auto &[name, function] : std::exchange(functions, {})) {
    function.unlock();
    symbols().clear_user_function(name);
  }
  functions = adopt_settings(in);
  warn_of_missing_folders(place);
  // That is where attached files are meant to be found.
  if (!place.front.empty())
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
  folders.set(first_path, false, true);
  std::for_each(wanted.begin(), wanted.end(), try_loading_package);
  path = own_path = folders.path();
  packages = wanted;
}

void Environment::adopt_path(const ffi::Place &place, double prompt_time) {
  const std::string wanted =
      as_text(place.front) + (place.path.empty() ? own_path : as_text(place.path));
  const bool may_have_new_files =
      std::exchange(last_scan, {prompt_time, place.shipments}) != last_scan;
  if (wanted != path) {
    const WithoutWarnings quietly;
    // Setting the path runs each folder's PKG_ADD, which is how packages load.
    interpreter().get_load_path().set(wanted, false, true);
    path = wanted;
    Vlast_prompt_time.stamp();
  } else if (may_have_new_files) {
    rescan_path();
  }
}

void Environment::refresh(bool files_were_edited) {
  enter_folder(folder);
  if (files_were_edited) {
    symbols().clear_functions(false);
    rescan_path();
  }
}

} // namespace parhive
