// The public functions that are installed as built-ins instead of .m files. Calling an .m file
// takes longer than sending a message between two workers, or than starting a future.
#pragma once

namespace parhive {

void install_compiled_functions();

} // namespace parhive
