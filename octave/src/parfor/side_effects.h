// On a worker, notices what an iteration must not do twice: appending to a file, removing one, or
// running a command.
#pragma once

namespace parhive {

void watch_side_effects();
void note_chunk_start();
// The code has learnt a name or number that tells this process from others.
void note_worker_identity_read();
// An iteration may have written to a file that an earlier one opened for appending.
void check_appended_files();

} // namespace parhive
