// Class names that can be both called and indexed, as in `parallel.FevalFuture.empty`. Octave
// allows that only for classdef classes, whose objects cannot form the arrays that we need.
#pragma once

namespace parhive {

void install_callable_classes();

} // namespace parhive
