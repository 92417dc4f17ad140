// Lets callbacks run in `pause` and at the prompt.
#pragma once

namespace parhive {

void install_callback_hooks();

} // namespace parhive
