// A worker notes each assignment to a sliced output, and the client repeats them in iteration
// order. Growth, class conversion and errors are then Octave's own, as in a for loop.
#pragma once

#include "codec/codec.h"

namespace parhive {

using Links = std::list<octave_value_list>;

// A sparse row takes memory for each of its columns, and a dense one for each zero. So a log holds
// such a vector as a sparse column, and this says what it was.
enum class Was { Itself, SparseColumn, SparseRow, DenseColumn, DenseRow };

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
    Was was;
    bool can_grow;
    int varying = -1;
    std::vector<double> subscripts;
    std::vector<octave_value> values;

    bool take(const octave_value_list &next, const octave_value &its_value, Was its_form);
  };
  std::vector<Run> runs;
};

// A sliced output in the current frame. Octave copies an array each time it grows, so one that
// nothing reads is given spare room until the loop ends.
class Output {
public:
  // `largest` is the largest value of the loop variable.
  Output(const ffi::Slice &slice, double largest);

  const ffi::Slice &slice;
  const std::string name;
  // The sliced subscript of an assignment that has failed; otherwise 0.
  double unfinished = 0;

  octave_value value() const { return frame->varval(symbol); }
  // `reach` is the largest sliced subscript in `links`.
  void assign(const std::string &type, const Links &links, const octave_value &value, double reach);
  // Removes the spare room. It must be called however the loop ends.
  void trim();

private:
  std::shared_ptr<octave::stack_frame> frame = evaluator().get_current_stack_frame();
  octave::symbol_record symbol = frame->insert_symbol(name);
  double limit;
  bool may_pad;
  // The dimension with spare room, or -1, and how much of it is in use.
  int padded = -1;
  octave_idx_type used = 0;

  void make_room(octave_idx_type reach, int subscripts);
};

// A decoded log.
class Assignments {
public:
  explicit Assignments(Decoder &in);
  void apply(Output &output) const;

private:
  struct Run {
    int line;
    std::string type;
    Links links;
    octave_value value;
    Was was;
    int varying;
    octave_value subscripts, columns;

    void apply(Output &output) const;
    octave_value as_one_block(const octave_value &target) const;
    octave_value as_sparse_block(const octave_value &target) const;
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
