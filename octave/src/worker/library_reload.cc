#include "worker/library_reload.h"

#include "ffi/bridge.h"

#include <filesystem>

namespace parhive {

void watch_libraries() {
  static const std::string octaves_own = octave::config::oct_file_dir();
  ffi::watch_libraries(octaves_own);
}

void unload_rebuilt_libraries() {
  const rust::Vec<std::uint8_t> files = ffi::take_rebuilt_libraries();
  if (files.empty())
    return;
  std::istringstream list(as_text(files));
  for (std::string file; std::getline(list, file, '\0');) {
    symbols().clear_user_function(std::filesystem::path(file).stem());
    // The library may be private or a method, or define several functions. Clearing all functions
    // unloads it, but loses their persistent variables.
    if (ffi::is_library_loaded(file))
      symbols().clear_functions(false);
    if (std::error_code gone; ffi::is_library_loaded(file) && std::filesystem::exists(file, gone))
      warning_with_id("parhive:worker:staleLibrary",
                      "%s has been rebuilt, but this worker cannot unload the old one: it is "
                      "locked, in use, or has C++ statics that the system keeps. To use the new "
                      "one, run delete(gcp).",
                      file.c_str());
  }
}

} // namespace parhive
