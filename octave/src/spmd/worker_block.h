// A worker's side of spmd blocks, and the values that it keeps between them.

#pragma once

#include "codec/codec.h"

namespace parhive {

class WorkerBlocks {
public:
  // Runs the block, and describes its outputs to the client in `report`.
  void run(const ffi::BlockCommand &command, Decoder setup, ffi::Worker &worker, Encoder &report);

  // The entries of the client's Composites, by key.
  std::unordered_map<std::uint64_t, octave_value> entries;

private:
  octave_value_list run_code(const ffi::BlockCommand &command, Decoder &setup);
};

} // namespace parhive
