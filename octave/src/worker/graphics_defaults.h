// Copies the root graphics object's defaults to workers. The user's choice of toolkit is one of
// them.
#pragma once

#include "codec/codec.h"

namespace parhive {

// Pairs of a name, such as "defaultlinelinewidth", and an encoded value, in the order in which they
// apply.
using GraphicsDefaults = std::vector<std::pair<std::string, std::string>>;

const GraphicsDefaults &graphics_defaults(ffi::Encoding *dependencies = nullptr);
// Applies only the differences, so that a worker's own defaults stay.
void sync_graphics_defaults(const GraphicsDefaults &before, const GraphicsDefaults &now);

} // namespace parhive
