// Sees all source text on its way into Octave's lexers, and can change it.
#pragma once

#include "interp/compat.h"

namespace parhive {

// From now on, `parfor` and `spmd` headers that Octave cannot parse are mended. False if a test
// text does not reach the hook, which is then undone.
bool hook_lexers();
void unhook_lexers();

struct FilePlace {
  std::string path, folder, dispatch_class, package;
};
// Parses `text` as if it were that file's content. Returns its first function, called `name`.
octave_value parse_as_file(const std::string &text, const std::string &name,
                           const FilePlace &place);

} // namespace parhive
