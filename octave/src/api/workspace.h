// The variables of a batch script, on their way to it and back.
#pragma once

#include "codec/codec.h"

namespace parhive {

// A cell that holds a struct of the current frame's variables. One that cannot travel is left out,
// with a warning, and so are jobs and tasks.
std::unique_ptr<Encoder> encode_workspace(ffi::Encoding *mentions = nullptr);

} // namespace parhive
