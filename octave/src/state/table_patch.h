// The entries that a worker has added to a table, such as an array, a struct or a containers.Map.
#pragma once

#include "interp/compat.h"

namespace parhive {

// What holds the entries as they are now: the table itself, or a Map's struct.
octave_value entries_of(const octave_value &table);
// Between two such; undefined if they are the same.
octave_value patch_between(const octave_value &before, const octave_value &now);
// A Map changes in place.
octave_value patched(const octave_value &table, const octave_value &patch);

} // namespace parhive
