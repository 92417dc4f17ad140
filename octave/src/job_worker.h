// A worker that runs the tasks of one job.
#pragma once

#include "codec.h"

namespace parhive {

// `state` is what the client's `SourceKind::State` encoded. Returns when the job is over.
void serve_job(ffi::Worker &link, rust::Box<ffi::View> state);
bool serves_job();
// Octave looks in the current folder before it looks on the path, so it may find the original of a
// file that was copied at submission.
void read_copy_instead(octave::lexer &source);

} // namespace parhive
