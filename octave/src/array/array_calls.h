// Starts operations on distributed arrays, and runs them on the workers for the client.
#pragma once

#include "array/array_value.h"

namespace parhive {

// Makes `zeros`, `rand` and similar functions accept 'distributed' and 'codistributed'.
void install_array_builders();

// Takes over the `for` loops whose range is a `drange`.
void register_array_hooks();

// Passes the Composites that the encoder has collected to the block, as its inputs.
void take_residents(ffi::Block &block, const Encoder &from);
// Builds the client's values for a block's outputs, from what `write_outputs` wrote.
octave_value_list read_outputs(ffi::BlockResult &end);
// Describes the outputs to the client. Results that are not distributed are sent too if
// `sends_ordinary` is set, as for an operation. Those of an spmd block stay on the workers.
void write_outputs(const octave_value_list &outputs, bool sends_ordinary, Encoder &out);

// Runs one operation on a worker. Returns whether results that are not distributed go to the
// client.
bool run_operation(Decoder &setup, octave_value_list &outputs);

} // namespace parhive
