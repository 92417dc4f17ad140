// The defaults of the root graphics object. The toolkit that the user has chosen is one of them.
#pragma once

#include "codec/codec.h"

namespace parhive {

// Each value's bytes by its name, such as "defaultlinelinewidth", in the order in which they apply.
using GraphicsDefaults = std::vector<std::pair<std::string, std::string>>;

const GraphicsDefaults &graphics_defaults(ffi::Encoding *mentions = nullptr);
// Applies only the differences, so that a worker's own defaults stay.
void follow_graphics_defaults(const GraphicsDefaults &before, const GraphicsDefaults &now);

} // namespace parhive
