// On a worker, detects what an iteration must not do twice: appending to a file, removing one, or
// running a command.
#pragma once

namespace parhive {

void watch_side_effects();
void note_chunk_start();
// Records that the user's code has read a name or number that identifies this process.
void note_worker_identity_read();
// Detects writes to a file that an earlier iteration opened for appending.
void check_appended_files();

} // namespace parhive
