#include "api/public_functions.h"

#include "interp/builtins.h"

#include <octave/dir-ops.h>

#include <map>
#include <unistd.h>

namespace parhive {
namespace {

struct PublicFunction {
  // Empty for a compiled one.
  std::string folder;
  octave_value function;
};

auto &public_functions = *new std::map<std::string, PublicFunction>;

void install_from(const std::string &folder, const std::string &name,
                  const octave_value &function) {
  public_functions[name] = {folder, function};
  symbols().install_built_in_function(name, function);
}

void set_visible(bool is_visible) {
  for (const auto &[name, entry] : public_functions)
    symbols().install_built_in_function(name, is_visible ? entry.function : octave_value());
}

// Octave warns of each built-in function that a new folder hides. The folder's PKG_ADD may call
// ours.
octave_value_list without_shadow_warning(const octave_value &stock,
                                         const octave_value_list &arguments, int outputs) {
  if (arguments.empty())
    return call_unframed(stock, arguments, outputs);
  octave::load_path &folders = interpreter().get_load_path();
  const auto run_pkg_add = folders.get_add_hook();
  const octave::unwind_action restore([&] {
    folders.set_add_hook(run_pkg_add);
    set_visible(true);
  });
  folders.set_add_hook([&](const std::string &folder) {
    if (run_pkg_add && access((folder + "/PKG_ADD").c_str(), F_OK) == 0) {
      set_visible(true);
      run_pkg_add(folder);
      set_visible(false);
    }
  });
  set_visible(false);
  return call_unframed(stock, arguments, outputs);
}

} // namespace

void install_public_functions(const std::string &folder) {
  const std::string path = package_folder + "/private/" + folder;
  const string_vector files = octave::sys::dir_entry(path).read();
  for (const std::string &file : files.std_list())
    if (const std::string name = file.substr(0, file.find('.'));
        file == name + ".m" && !is_public_function(name))
      install_from(folder, name, octave::load_fcn_from_file(path + "/" + file, path));
}

void remove_public_functions(const std::string &folder) {
  for (const auto &[name, entry] : std::map(public_functions))
    if (entry.folder == folder) {
      symbols().install_built_in_function(name, {});
      public_functions.erase(name);
    }
}

void install_compiled(const std::string &name, const octave_value &function) {
  install_from("", name, function);
}

bool is_public_function(const std::string &name) { return public_functions.count(name) > 0; }

bool is_compiled_function(const std::string &name) {
  const auto found = public_functions.find(name);
  return found != public_functions.end() && found->second.folder.empty();
}

void allow_shadowing() {
  wrap_builtin<without_shadow_warning, 0>("addpath");
  wrap_builtin<without_shadow_warning, 1>("path");
}

} // namespace parhive
