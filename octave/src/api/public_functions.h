// The public .m files are not on the path. They are installed as built-in functions, which Octave
// looks up last, so that they never hide a user's function or package of the same name.
#pragma once

#include <string>

namespace parhive {

void install_public_functions(const std::string &folder);
void remove_public_functions();
bool is_public_function(const std::string &name);
// Makes `exist` and `which` answer for them as for any other function file.
void report_public_functions_as_files();

} // namespace parhive
