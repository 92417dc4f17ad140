// On a worker, notices what an iteration must not do twice: appending to a file, or running a
// command.
#pragma once

namespace parhive {

void watch_side_effects();
// An iteration may have written to a file that an earlier one opened for appending.
void check_appended_files();

} // namespace parhive
