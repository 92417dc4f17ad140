// The names in `parallel` that are both called and indexed, as in `parallel.FevalFuture.empty`.
// Octave allows that only of a classdef class, whose objects cannot form the arrays that we need.
#pragma once

namespace parhive {

void install_class_names();

} // namespace parhive
