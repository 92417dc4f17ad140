// How calls on distributed arrays begin, and how the client has its workers run one.
#pragma once

#include "array/array_value.h"

namespace parhive {

// Has `zeros` and its kin take the word 'distributed'.
void install_array_builders();

// Takes over the `for` loops whose range is a `drange`.
void register_array_hooks();

// Tells the block of the Composites that an encoder has met.
void take_residents(ffi::Block &block, const Encoder &from);
// The client's values for a block's outputs, from what `write_outputs` has written.
octave_value_list read_outputs(ffi::BlockEnd &end);
// An operation's ordinary results go to the client. A block's stay.
void write_outputs(const octave_value_list &outputs, bool sends_ordinary, Encoder &out);

// A worker's side of one operation. Returns whether its ordinary results go to the client.
bool run_operation(Decoder &setup, octave_value_list &outputs);

} // namespace parhive
