// Computes and applies patches that hold the entries which a worker has added to a table. A table
// is an array, a struct or a containers.Map.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Returns the value that holds the current entries: the table itself, or a Map's internal struct.
octave_value entries_of(const octave_value &table);
// Takes two results of `entries_of`. Returns undefined if they are identical.
octave_value patch_between(const octave_value &before, const octave_value &now);
// Returns the patched table. A Map is changed in place.
octave_value patched(const octave_value &table, const octave_value &patch);

} // namespace parhive
