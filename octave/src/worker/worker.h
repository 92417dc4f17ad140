// An Octave process that serves a pool or a job.
#pragma once

#include "codec/codec.h"

namespace parhive {

// Turns this process into a template, and its forks into workers.
[[noreturn]] void serve();
bool is_worker();

// Sends the running loop back to the client. The body stops at its next statement, as after
// Ctrl-C, which no `try` can catch.
void abandon(const std::string &reason);
[[noreturn]] void abandon_now(const std::string &reason);

// For the running loop, if there is one. The first may abandon it.
void before_side_effect();
void after_side_effect();

// The client's side: throws a worker's error as its own. `own_frames` of the error's outermost
// frames are those of the worker's copy of the client's current function. A
// `failed_worker`, counted from 1, is named in the message. An `iteration` becomes a frame after
// that function's.
[[noreturn]] void rethrow_from_worker(Decoder &in, std::size_t own_frames, bool is_afar = false,
                                      std::size_t failed_worker = 0,
                                      const std::string &iteration = "");

} // namespace parhive
