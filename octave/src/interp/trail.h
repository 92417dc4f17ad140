// A worker keeps its stack up to date where its node can read it, since one that is stopped or in a
// library call cannot be asked.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

// Serial code passes here at each statement, so the test of this is inline.
inline bool keeps_trail = false;

// Lasts as long as a list of statements. It adds a frame if that list is a new call's.
class TrailFrame {
public:
  TrailFrame() {
    if (keeps_trail)
      enter();
  }
  TrailFrame(const TrailFrame &) = delete;
  ~TrailFrame() {
    if (outer)
      leave(*outer);
  }

private:
  void enter();
  static void leave(std::size_t outer);

  std::optional<std::size_t> outer;
};

class TrailLine {
public:
  explicit TrailLine(const octave::tree_statement &statement)
      : outer(keeps_trail ? ffi::reach_line(statement.line()) : 0) {}
  TrailLine(const TrailLine &) = delete;
  ~TrailLine() {
    if (keeps_trail)
      ffi::reach_line(outer);
  }

private:
  int outer;
};

} // namespace parhive
