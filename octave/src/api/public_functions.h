// The public .m files are not on the path. They are installed as built-in functions, which Octave
// looks up last, so that they never hide a user's function or package of the same name.
#pragma once

#include "interp/compat.h"

namespace parhive {

// The folder of the package's .m files, and its .oct file. Both are set when it is first loaded.
inline auto &package_folder = *new std::string;
inline auto &library_file = *new std::string;

// These take a folder under the package's `private`.
void install_public_functions(const std::string &folder);
void remove_public_functions(const std::string &folder);
// Installs a public function or class that has no .m file.
void install_compiled(const std::string &name, const octave_value &function);
bool is_public_function(const std::string &name);
bool is_compiled_function(const std::string &name);
// Keeps `addpath` from warning that a user's function hides one of these.
void allow_shadowing();

} // namespace parhive
