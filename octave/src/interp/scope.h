// Lets code from one process see, in another, the functions and class members that it saw there.
//
// A file's functions travel as text printed from the sender's own parse, so both sides run the
// same code even if the file has changed since. The receiver parses a private copy, and runs the
// code in a guest: a function that stands inside the one that the code came from.
#pragma once

#include "interp/syntax.h"

#include <functional>
#include <vector>

namespace parhive {

struct SharedVariable {
  std::size_t depth;
  std::string name;
  octave_value value;
};

struct Scope {
  std::string name, file, folder, dispatch_class, package;
  // The file's functions; empty if the code can see none.
  std::string source;
  // The file's first function, and then the way from the file to the code's own.
  std::string primary;
  std::vector<std::string> path;
  // The code calls nested functions, which read these variables of their parents.
  bool needs_frames = false;
  std::vector<SharedVariable> shared;

  octave_value to_value() const;
  static Scope from_value(const octave_value &value);
};

// The variable `name` in a chain of nested functions' frames, whose outermost has depth 0.
using FrameReader = std::function<octave_value(std::size_t depth, const std::string &name)>;

octave_value in_current_frames(std::size_t depth, const std::string &name);

// The scope of `code`, which stands in `host`, or at the prompt if that is null.
Scope scope_of(octave_user_code *host, const ffi::Tree &code, const FrameReader &read);
// The scope of a handle to a subfunction or nested function: the latter's is its parent.
Scope scope_of_inner(octave_user_function &function, const FrameReader &read);
// The whole of a function that no path leads to.
Scope scope_of_definition(octave_user_function &function);

// The function at the end of the scope's path; undefined if it has no source.
octave_value function_at(const Scope &scope);
// A guest with the given source, or with an empty body.
octave_value guest_of(const Scope &scope, const std::string &source = "");

// Makes `guest`'s frame current while it lives. With no guest, the last of the scope's frames.
class Visit {
public:
  Visit(const Scope &scope, const octave_value &guest);
  Visit(const Visit &) = delete;
  Visit &operator=(const Visit &) = delete;

private:
  struct Frames {
    int count = 0;
    void push(const octave_value &function);
    ~Frames();
  } frames;
};

// Evaluates one expression in the current frame, and leaves `ans` alone.
octave_value evaluate(const std::string &expression);

// What `nargin`, `nargout` and `isargout` read.
constexpr octave::stack_frame::auto_var_type call_fact_names[] = {
    octave::stack_frame::NARGIN, octave::stack_frame::NARGOUT, octave::stack_frame::IGNORED};

} // namespace parhive
