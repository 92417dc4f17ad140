// The interpreter's settings, and the functions defined at the prompt or in scripts, as bytes.
#pragma once

#include "codec.h"
#include "script_functions.h"

namespace parhive {

// Reading everything anew takes longer than a future, so most changes are noticed instead.
void watch_settings();
const std::string &path_text();

// The same state gives the same bytes, so a worker is told only of changes. The first value is the
// time of the last prompt, and `adopt_settings` reads the rest.
void write_settings(Encoder &out, ffi::Encoding *mentions);
Functions adopt_settings(Decoder &in);

// The same for a job, in a form that any release and any Octave can read.
void write_stored_state(Encoder &out, ffi::Encoding *mentions);
void adopt_stored_state(Decoder &in);

} // namespace parhive
