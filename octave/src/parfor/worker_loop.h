// A worker's side of one parfor loop. `client_loop.cc` writes what this reads, and the reverse.
#pragma once

#include "interp/scope.h"
#include "parfor/client_files.h"
#include "parfor/iterations.h"
#include "parfor/last_values.h"
#include "state/seeds.h"
#include "state/work_context.h"

namespace parhive {

class WorkerLoop {
public:
  WorkerLoop(ffi::LoopCode code, rust::Box<ffi::View> setup, ffi::Worker &worker)
      : WorkerLoop(std::move(code), Decoder(std::move(setup)), worker) {}

  // Runs iterations for as long as it can claim them, and returns their results.
  std::unique_ptr<Encoder> run_chunk(rust::Box<ffi::View> slices);
  // What goes before a chunk's error. There may be no loop, if its set-up has failed.
  static void write_failure(const WorkerLoop *loop, Encoder &out);

  // The first gives the loop up instead, if that is likely to have to start again.
  void before_side_effect();
  void after_side_effect();

private:
  WorkerLoop(ffi::LoopCode code, Decoder &&setup, ffi::Worker &worker);

  ffi::Worker &worker;
  ffi::LoopCode code;
  // A chunk may bring a newer one.
  std::optional<WorkContext> context;
  ClientFiles files;
  Iterations iterations;
  LastValueSender last_values;
  IterationStreams streams;
  std::vector<octave_value> call_facts;
  std::vector<ffi::Class> accumulators;
  std::vector<std::pair<std::string, octave_value>> broadcast;
  Scope scope;
  octave_value guest;
  Handles handles;
  ObjectTracker objects;
  // The one that is running, or has failed; otherwise -1.
  std::int64_t iteration = -1;
  bool had_side_effect = false;
  StateReport reads_at_failure;

  void track(ObjectTracker &tracker, const std::string &name, Decoder &in, std::size_t known) const;
  StateReport reads(const ObjectTracker &sliced) const;
  void iterate(double &index);
};

} // namespace parhive
