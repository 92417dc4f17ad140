// A worker that runs the tasks of one job.
#pragma once

#include "codec/codec.h"

#include <functional>

namespace parhive {

// `state` is what the client's `SourceKind::State` encoded. Returns when the job is over.
void serve_job(ffi::Worker &link, rust::Box<ffi::View> state);
bool serves_job();
// Runs `work`. If that needs a client's file which this node lacks, it is interrupted, and this
// function raises the real cause instead.
void with_clients_files(const std::function<void()> &work);

} // namespace parhive
