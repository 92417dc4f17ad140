// Intercepts all source text on its way into Octave's lexers, in order to rewrite it.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Starts rewriting the `parfor` and `spmd` headers that Octave cannot parse. If a test line does
// not reach the hook, it removes the hook and returns false.
bool hook_lexers();
void unhook_lexers();

struct FilePlace {
  std::string path, folder, dispatch_class, package;
};
// Parses `text` as if it were that file's content. Returns its first function, called `name`.
octave_value parse_as_file(const std::string &text, const std::string &name,
                           const FilePlace &place);

} // namespace parhive
