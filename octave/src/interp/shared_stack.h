// A worker publishes its call stack in memory that it shares with its node, since a worker that is
// stopped or in a library call cannot answer a request.
#pragma once

#include "ffi/bridge.h"

namespace parhive {

// True on a worker. It is tested inline, since serial code passes here at each statement.
inline bool shares_stack = false;

// Exists while a statement list runs. It publishes a frame if that list belongs to a new call.
class SharedStackFrame {
public:
  SharedStackFrame() {
    if (shares_stack)
      enter();
  }
  SharedStackFrame(const SharedStackFrame &) = delete;
  ~SharedStackFrame() {
    if (outer)
      leave(*outer);
  }

private:
  void enter();
  static void leave(std::size_t outer);

  std::optional<std::size_t> outer;
};

// Publishes a statement's line while it runs, and then restores the previous line.
class SharedStackLine {
public:
  explicit SharedStackLine(const octave::tree_statement &statement)
      : outer(shares_stack ? ffi::set_line(statement.line()) : 0) {}
  SharedStackLine(const SharedStackLine &) = delete;
  ~SharedStackLine() {
    if (shares_stack)
      ffi::set_line(outer);
  }

private:
  int outer;
};

} // namespace parhive
