// A worker notes each assignment to a sliced output, and the client repeats them in iteration
// order. Growth, class conversion and errors are then Octave's own, as in a for loop.
#pragma once

#include "codec.h"

namespace parhive {

using Links = std::list<octave_value_list>;

class AssignmentLog {
public:
  void add(const std::string &type, const Links &links, const octave_value &value);
  void write(Encoder &out) const;

private:
  // An assignment, and those after it that differ only in one subscript and in their elements.
  struct Run {
    int line;
    std::string type;
    Links links;
    octave_value value;
    bool can_grow;
    int varying = -1;
    std::vector<double> subscripts;
    std::vector<octave_value> values;

    bool take(const octave_value_list &next, const octave_value &its_value);
  };
  std::vector<Run> runs;
};

// A decoded log, ready to be applied to a variable of the current frame.
class Assignments {
public:
  explicit Assignments(Decoder &in);
  void apply(const std::string &variable) const;

private:
  struct Run {
    int line;
    std::string type;
    Links links;
    octave_value value;
    int varying;
    octave_value subscripts, columns;

    void apply(const octave::symbol_record &variable) const;
    octave_value as_one_block(const octave_value &target) const;
  };
  std::vector<Run> runs;
};

// Makes errors name another line of the current function while it lives.
class AtLine {
public:
  explicit AtLine(int line);
  ~AtLine();
  AtLine(const AtLine &) = delete;
  AtLine &operator=(const AtLine &) = delete;

private:
  std::shared_ptr<octave::stack_frame> frame = evaluator().get_current_stack_frame();
  int line = frame->line(), column = frame->column();
};

} // namespace parhive
