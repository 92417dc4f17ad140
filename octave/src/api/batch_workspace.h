// Encodes the variables that are sent to a batch script, and those that it returns.
#pragma once

#include "codec/codec.h"

namespace parhive {

// Encodes a cell that holds a struct of the current frame's variables. Jobs and tasks are left out.
// So is any variable that cannot be encoded, with a warning.
std::unique_ptr<Encoder> encode_workspace(ffi::Encoding *dependencies = nullptr);

} // namespace parhive
