// The client's side of one parfor loop. `worker_loop.cc` reads what this writes, and the reverse.
#pragma once

#include "assignments.h"
#include "reduction.h"
#include "site.h"

namespace parhive {

// Consecutive integers.
struct Iterations {
  octave_value first;
  double step;
  std::uint64_t count;

  double value_of(std::uint64_t iteration) const {
    return first.double_value() + step * static_cast<double>(iteration);
  }
};

class ClientLoop {
public:
  // Throws a `Refusal` if the loop breaks the rules.
  ClientLoop(const Site &site, Iterations iterations);

  // Throws a `Refusal` if the loop cannot go on in parallel. The variables are then as a for loop
  // leaves them after `committed` iterations.
  void run(const ffi::Terms &terms);

  std::uint64_t committed = 0;
  bool has_started = false;

private:
  // What was sent with a chunk.
  struct Sent {
    Handles handles;
    std::vector<std::string> outlines;
  };

  const Site &site;
  Iterations iterations;
  Tree tree;
  rust::Box<ffi::Plan> plan;
  const ffi::PlanFacts &facts;
  std::size_t own_frames = 1;
  // Workers have handle objects or globals. An error may then come from a change that an earlier
  // iteration made to one, so it counts only once those have run.
  bool may_hide_dependence = false;
  // The workers are on other machines, and must be sent all code that a value mentions.
  bool is_afar = false;
  rust::Box<ffi::Encoding> outgoing = ffi::new_encoding();
  rust::Box<ffi::Broadcasts> broadcasts = ffi::new_broadcasts();
  Handles handles;
  std::map<std::uint64_t, Sent> sent;
  // By variable, for parhive.lastLoop.
  std::map<std::string, std::uint64_t> bytes_moved;
  std::list<Accumulator> accumulators;
  std::list<Output> outputs;

  Encoder encoder(const Handles &known = {});
  ffi::Encoding &finished(Encoder &out);
  void write_setup(double seed);
  void serve_and_tidy(ffi::Run &run);
  void serve(ffi::Run &run);
  [[noreturn]] void rethrow(ffi::RunStep &raised);
  void send_slices(ffi::Run &run, const ffi::RunStep &step);
  void send_global(ffi::Run &run, const std::string &name);
  void warn_of_global(const std::string &name) const;
  void commit(ffi::RunStep &step);
};

} // namespace parhive
