// The client's side of one parfor loop. `worker_loop.cc` reads what this writes, and the reverse.
#pragma once

#include "interp/scope.h"
#include "parfor/assignments.h"
#include "parfor/last_values.h"
#include "parfor/reduction.h"
#include "parfor/slice_cutter.h"
#include "state/state_changes.h"
#include "state/work_context.h"

namespace parhive {

class ClientLoop {
public:
  // Throws a `Refusal` if the loop breaks the rules.
  ClientLoop(const Site &site, const Iterations &iterations);

  // Throws a `Refusal` if the loop cannot go on in parallel. The variables and the shared state are
  // then as a for loop leaves them after `committed` iterations.
  void run(const ffi::Terms &terms, const StreamKeys &keys);

  std::uint64_t committed = 0;
  // What the committed iterations have drawn from.
  Generators drawn = 0;
  bool has_started = false;

private:
  // What was sent with a chunk.
  struct Sent {
    Handles handles;
    std::vector<std::string> outlines;
  };
  // An error of the body's.
  struct Failure {
    std::uint64_t chunk;
    // -1 if it came before any.
    std::int64_t iteration;
    StateReport reads;
    Decoder error;
  };

  // Where a serial run would have to begin, if that is not after the last commit.
  struct Restart {
    std::uint64_t committed;
    Generators drawn;
    std::map<std::string, octave_value> variables;
  };

  const Site &site;
  const Iterations &iterations;
  Tree tree;
  rust::Box<ffi::Plan> plan;
  const ffi::PlanFacts &facts;
  Scope scope;
  // The workers are on other machines, and must be sent all code that a value mentions.
  bool is_afar = false;
  double seed = -1;
  StreamKeys keys;
  rust::Box<ffi::Encoding> outgoing = ffi::new_encoding();
  rust::Box<ffi::Broadcasts> broadcasts = ffi::new_broadcasts();
  Handles handles;
  std::map<std::uint64_t, Sent> sent;
  // By variable, for parhive.lastLoop.
  std::map<std::string, std::uint64_t> bytes_moved;
  std::vector<SliceCutter> cutters;
  std::list<Accumulator> accumulators;
  std::list<Output> outputs;
  // The forms that a struct array has had when a chunk had to run again.
  std::set<std::string> redone_for;
  // The last is for new chunks, and workers may still ask for the others.
  std::list<ExportedState> states;
  // Since a stretch of iterations last went through.
  std::size_t rewinds = 0;
  std::uint64_t rewound_at = 0;
  std::optional<StateChanges> changes;
  std::optional<LastValues> last_values;
  std::optional<Restart> restart;

  Encoder encoder(const Handles &known = {});
  ffi::Encoding &finished(Encoder &out);
  void write_setup();
  void serve_and_tidy(ffi::Run &run);
  void trim_outputs();
  void hold_variables();
  void go_back();
  void serve(ffi::Run &run);
  const Handles &handles_of(std::uint64_t chunk) const;
  Failure read_failure(ffi::RunStep &raised) const;
  [[noreturn]] void rethrow(Failure &failure);
  void note_failure(std::uint64_t iteration) const;
  std::string frame_name(std::uint64_t first, std::uint64_t count) const;
  void check_side_effects(ffi::Run &run, const Refusal &refusal) const;
  void send_slices(ffi::Run &run, const ffi::RunStep &step);
  void commit_or_repeat(ffi::Run &run, ffi::RunStep &step, bool may_rewind);
  // False if the chunk must run again.
  bool commit(ffi::RunStep &step);
  [[noreturn]] void rethrow_from_commit(const octave::execution_exception &failure,
                                        const ffi::RunStep &step);
};

} // namespace parhive
