// A worker keeps its stack up to date where its node can read it, since one that is stopped or in a
// library call cannot be asked.
#pragma once

#include "bridge.h"

namespace parhive {

void keep_trail();

// Lasts as long as a list of statements. It adds a frame if that list is a new call's.
class TrailFrame {
public:
  TrailFrame();
  TrailFrame(const TrailFrame &) = delete;
  ~TrailFrame();

private:
  std::size_t outer;
};

class TrailLine {
public:
  explicit TrailLine(const octave::tree_statement &statement);
  TrailLine(const TrailLine &) = delete;
  ~TrailLine();

private:
  int outer;
};

} // namespace parhive
