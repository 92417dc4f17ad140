// Runs pending callbacks during `pause`, and while the prompt is idle.
#pragma once

namespace parhive {

void install_callback_hooks();

} // namespace parhive
