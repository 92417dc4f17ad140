// Gives Octave's `save` the option `-fromstruct`, with which MATLAB's loops save their results.
#pragma once

namespace parhive {

void add_save_from_struct();

} // namespace parhive
