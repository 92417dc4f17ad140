// Takes over the evaluator of a stock Octave, so that it calls the hooks in `hooks.h`. This relies
// on the interpreter's internals.
#pragma once

#include <string>

namespace parhive {

// Returns "" on success. Otherwise it undoes everything, and returns what went wrong.
std::string take_over();
bool has_taken_over();
void undo_takeover();

} // namespace parhive
