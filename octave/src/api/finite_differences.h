// Lets a pool evaluate the finite differences of Octave's solvers. The solver's own function runs
// twice: first to record its points, and then to get their values. So the result is the serial one.
#pragma once

#include "interp/compat.h"

namespace parhive {

// Makes `optimset` know `UseParallel`.
void add_solver_option();
// The `UseParallel` option of the solver that has called the current function, if it is given.
std::optional<bool> solver_option();

// Both take the solver's function, and its arguments after the objective.
Cell record_points(const octave_value &differences, const octave_value_list &rest);
octave_value replay_values(const octave_value &differences, const Cell &values,
                           const octave_value_list &rest);

} // namespace parhive
