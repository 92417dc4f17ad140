// Where a loop or block stands in the user's code, and the warnings that belong to that place.
#pragma once

#include "interp/syntax.h"

namespace parhive {

// The statement lists that are running, innermost first. Code from the prompt or `eval` has no
// other owner that could be asked for it.
class RunningList {
public:
  explicit RunningList(octave::tree_statement_list &list) : list(list), outer(innermost) {
    if (!outer && expects_stale_reads)
      check_stale_reads();
    innermost = this;
  }
  ~RunningList() { innermost = outer; }
  RunningList(const RunningList &) = delete;
  RunningList &operator=(const RunningList &) = delete;

private:
  friend class Site;
  static inline const RunningList *innermost = nullptr;
  static inline bool expects_stale_reads = false;
  octave::tree_statement_list &list;
  const RunningList *outer;

  void check_stale_reads() const;
};

class Site {
public:
  explicit Site(octave::tree_command &command, const char *kind = "parfor loop");

  octave::tree_command &command;
  // The function or script that is running; null at the prompt.
  octave_user_code *const host;

  // Such as "the parfor loop at sweep.m:12".
  std::string name() const;
  // Prints a warning once until the next prompt, however often the loop runs. It always sets
  // `lastwarn`, and always fails if it was made an error.
  void warn_once(const char *id, const std::string &message) const;
  // What the code after the loop does with these before it sets them.
  ffi::Afterwards afterwards(const rust::Vec<rust::String> &temporaries) const;
  // Warns of reads of those that do not have their last value, now or as they are typed.
  void note_stale(const ffi::Afterwards &stale) const;

private:
  const std::string kind;
  // False within `eval`.
  const bool is_in_host;
};

} // namespace parhive
