// Profiles workers while their client is profiling, and merges their calls into its profile.
#pragma once

#include "interp/compat.h"

namespace parhive {

void merge_worker_profiles();
// On the client: whether the work that it sends now is to be profiled.
bool wants_profile();

// On a worker: what the client has asked for the current work.
inline bool is_profile_wanted = false;
// Runs the user's `work`, and sends the client its profile if that is wanted.
void run_profiled(const std::function<void()> &work);

} // namespace parhive
