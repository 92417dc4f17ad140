// On a worker, a statement that fills state which was missing. What it changes stays there, and is
// no dependency between iterations.
#pragma once

#include "state/state_import.h"

namespace parhive {

class Filling {
public:
  // `call` has declared the variables that the facts name; it is null if the guard is further out.
  static void run(const ffi::StatementFacts &facts, const Call *call,
                  const std::function<void()> &work);
  // The program has asked for this one, so what it sets is private from then on.
  static void run_as_workers_own(const std::function<void()> &work);

  static bool is_running() { return innermost != nullptr; }
  // Whether a function's once-only set-up is running.
  static bool is_setting_up();
  // The same, also if the set-up uses the function's arguments.
  static bool is_in_first_call();
  // A variable is used for the first time.
  static void add_to_all(ImportedVariable &variable);
  // What is being set up holds a file or a name that belongs to this process.
  static void note_process_bound();

  ~Filling() { innermost = outer; }
  Filling(const Filling &) = delete;
  Filling &operator=(const Filling &) = delete;

private:
  struct Before {
    ImportedVariable *variable;
    // Not held for a cache.
    octave_value value;
    bool is_unchanged, is_tested, is_released;
    std::uint64_t accumulations;
  };

  Filling(ffi::Fill kind, bool is_unproven);

  static inline Filling *innermost = nullptr;
  const ffi::Fill kind;
  const bool is_unproven;
  Filling *const outer;
  bool is_process_bound = false, is_workers_own = false;
  const std::uint64_t assignments = tracked_assignments();
  const octave_idx_type files = open_files();
  std::vector<Before> all;

  octave_idx_type open_files() const;
  void add(ImportedVariable &variable);
  void begin_cache(const ffi::StatementFacts &facts, const Call &call);
  void run_to_end(const std::function<void()> &work);
  void finish(bool has_failed);
  void finish_set_up(const Before &before) const;
};

} // namespace parhive
