// A worker's side of one parfor loop. `client_loop.cc` writes what this reads, and the reverse.
#pragma once

#include "client_state.h"
#include "scope.h"
#include "seeds.h"

namespace parhive {

class WorkerLoop {
public:
  WorkerLoop(ffi::LoopCode code, rust::Box<ffi::View> setup)
      : WorkerLoop(std::move(code), Decoder(std::move(setup))) {}

  // Runs iterations for as long as it can claim them, and returns their results.
  std::unique_ptr<Encoder> run_chunk(rust::Box<ffi::View> slices, ffi::Worker &worker);

  ClientState client;

private:
  WorkerLoop(ffi::LoopCode code, Decoder &&setup);

  ffi::LoopCode code;
  std::optional<IterationSeeds> seeds;
  octave_value first_value;
  double step = 1;
  std::vector<octave_value> call_facts;
  std::vector<ffi::Class> accumulators;
  std::vector<std::pair<std::string, octave_value>> broadcast;
  Scope scope;
  octave_value guest;
  Handles handles;
  HandleWatch watch;

  void iterate(ffi::Worker &worker, double &index);
};

// What `nargin`, `nargout` and `isargout` read.
constexpr octave::stack_frame::auto_var_type call_fact_names[] = {
    octave::stack_frame::NARGIN, octave::stack_frame::NARGOUT, octave::stack_frame::IGNORED};

// Runs `read`. An error in it is no fault of the user's code, so it becomes a `Refusal`.
template <class Read> auto rebuilding(const std::string &name, Read read) {
  try {
    return read();
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    throw Refusal{"'" + name + "' cannot be rebuilt in another process (" + failure.message() +
                  "). Put the files of its classes and functions on the path."};
  }
}

} // namespace parhive
