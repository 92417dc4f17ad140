// The main loop of an Octave process that serves a pool or a job.
#pragma once

#include "codec/codec.h"

namespace parhive {

// Turns this process into a fork server, whose forks become workers.
[[noreturn]] void serve();
bool is_worker();

// Makes the running loop fall back to the client. The body stops at its next statement as it would
// after Ctrl-C, which no `try` can catch.
void abandon_loop(const std::string &reason);
[[noreturn]] void abandon_loop_now(const std::string &reason);

// These announce a side effect of the running loop, if there is one. The first may abandon the
// loop.
void before_side_effect();
void announce_side_effect();

// On the client, throws a worker's error as its own. The outermost `own_frames` frames of that
// error belong to the worker's copy of the client's current function. `failed_worker` counts from
// 1, and is named in the message unless it is 0. If `iteration` is given, it becomes a frame after
// that function's.
[[noreturn]] void rethrow_from_worker(Decoder &in, std::size_t own_frames, bool is_remote = false,
                                      std::size_t failed_worker = 0,
                                      const std::string &iteration = "");

} // namespace parhive
