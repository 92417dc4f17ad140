// The client's side of one parfor loop. It exchanges `loop_messages.h` with `worker_loop.cc`.
#pragma once

#include "interp/scope.h"
#include "parfor/assignments.h"
#include "parfor/last_values.h"
#include "parfor/loop_messages.h"
#include "parfor/reduction.h"
#include "parfor/slicer.h"
#include "state/changes.h"
#include "state/work_context.h"

namespace parhive {

class ClientLoop {
public:
  // Throws a `Refusal` if the loop breaks parfor's rules.
  ClientLoop(const CodeSite &site, const Iterations &iterations);

  // Throws a `Refusal` if the loop cannot go on in parallel. The variables and the shared state are
  // then as a for loop would leave them after `committed` iterations.
  void run(const ffi::LoopOptions &options, const StreamKeys &keys);

  std::uint64_t committed = 0;
  // The random generators that the committed iterations have used.
  GeneratorMask drawn = 0;
  bool has_started = false;

private:
  // What was sent with a chunk.
  struct SentChunk {
    HandleTable handles;
    std::vector<std::string> signatures;
    // Whether an array that it reads and writes was undefined or empty. An earlier chunk then
    // decides that array's form.
    bool lacks_form;
  };
  // An error that the loop's body has raised on a worker.
  struct Failure : ChunkFailure {
    // The first iteration of its chunk.
    std::uint64_t chunk;
    Decoder error;
  };

  // Where a serial fallback must resume, if it cannot resume after the last commit.
  struct Checkpoint {
    std::uint64_t committed;
    GeneratorMask drawn;
    std::map<std::string, octave_value> variables;
  };

  const CodeSite &site;
  const Iterations &iterations;
  Tree tree;
  rust::Box<ffi::Plan> plan;
  const ffi::PlanFacts &facts;
  Scope scope;
  // Whether the workers are on other machines. They must then be sent all code that a value
  // depends on.
  bool is_remote = false;
  double seed = -1;
  StreamKeys keys;
  rust::Box<ffi::Encoding> outgoing = ffi::new_encoding();
  rust::Box<ffi::Broadcasts> broadcasts = ffi::new_broadcasts();
  HandleTable handles;
  std::map<std::uint64_t, SentChunk> sent;
  // The bytes transferred for each variable, for `parhive.lastLoop`.
  std::map<std::string, std::uint64_t> bytes_moved;
  std::vector<Slicer> slicers;
  std::list<Accumulator> accumulators;
  std::list<SlicedOutput> outputs;
  // The signatures of struct arrays that have made a chunk run again.
  std::set<std::string> retried_signatures;
  // New chunks use the last state. Workers may still request values from the earlier ones.
  std::list<ExportedState> states;
  // The number of rewinds in a row. It restarts once enough iterations are committed between two.
  std::size_t rewinds = 0;
  std::uint64_t rewound_at = 0;
  std::optional<StateChanges> changes;
  std::optional<LastValues> last_values;
  std::optional<Checkpoint> checkpoint;

  Encoder encoder(const HandleTable &known = {});
  ffi::Encoding &finish_encoding(Encoder &out);
  void write_setup();
  void run_with_cleanup(ffi::Run &run);
  void trim_outputs();
  void save_checkpoint();
  void restore_checkpoint();
  void process_steps(ffi::Run &run);
  const HandleTable &handles_of(std::uint64_t chunk) const;
  Failure read_failure(ffi::RunStep &raised) const;
  bool may_be_outdated(const Failure &failure) const;
  void check_forms(const Failure &failure) const;
  [[noreturn]] void rethrow(Failure &failure);
  void note_failure(std::uint64_t iteration) const;
  std::string frame_name(std::uint64_t first, std::uint64_t count) const;
  void check_side_effects(ffi::Run &run, const Refusal &refusal) const;
  void send_slices(ffi::Run &run, const ffi::RunStep &step);
  void commit_or_repeat(ffi::Run &run, ffi::RunStep &step, bool may_rewind);
  // Returns false if the chunk must run again.
  bool commit(ffi::RunStep &step);
  [[noreturn]] void rethrow_from_commit(const octave::execution_exception &failure,
                                        const ffi::RunStep &step);
};

} // namespace parhive
