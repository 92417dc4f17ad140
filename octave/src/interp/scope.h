// Lets code that is sent to another process see the same functions and class members there.
//
// A file's functions are sent as text printed from the sender's parse tree, so both sides run the
// same code even if the file has changed since. The receiver parses a private copy. It runs the
// code in a wrapper: a generated function whose parent scope is the function that the code came
// from.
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
  // The text of the file's functions; empty if the code can see none.
  std::string source;
  // The file's first function. `path` then names the functions that enclose the code, outermost
  // first.
  std::string primary;
  std::vector<std::string> path;
  // Set if the code calls nested functions. `shared` holds the variables that those read from their
  // parents.
  bool needs_frames = false;
  std::vector<SharedVariable> shared;

  octave_value to_value() const;
  static Scope from_value(const octave_value &value);
};

// Reads the variable `name` from a chain of nested functions' frames. Depth 0 is the outermost.
using FrameReader = std::function<octave_value(std::size_t depth, const std::string &name)>;

octave_value in_current_frames(std::size_t depth, const std::string &name);

// The scope of `code`, which is inside `owner`, or at the prompt if that is null.
Scope scope_of(octave_user_code *owner, const ffi::Tree &code, const FrameReader &read);
// The scope of a handle to a subfunction or nested function. A nested function has its parent's.
Scope scope_of_inner(octave_user_function &function, const FrameReader &read);
// The scope that holds the whole text of a function that is not on the load path.
Scope scope_of_definition(octave_user_function &function);

// The function at the end of the scope's path; undefined if it has no source.
octave_value function_at(const Scope &scope);
// Returns a wrapper with the given source, or with an empty body.
octave_value wrapper_of(const Scope &scope, const std::string &source = "");

// For its lifetime, pushes the frames that the scope needs, and then `wrapper`'s frame if that is
// defined.
class ScopeFrames {
public:
  ScopeFrames(const Scope &scope, const octave_value &wrapper);
  ScopeFrames(const ScopeFrames &) = delete;
  ScopeFrames &operator=(const ScopeFrames &) = delete;

private:
  struct Frames {
    int count = 0;
    void push(const octave_value &function);
    ~Frames();
  } frames;
};

// Evaluates one expression in the current frame, and leaves `ans` alone.
octave_value evaluate(const std::string &expression);

// The automatic variables that `nargin`, `nargout` and `isargout` read.
constexpr octave::stack_frame::auto_var_type call_info_variables[] = {
    octave::stack_frame::NARGIN, octave::stack_frame::NARGOUT, octave::stack_frame::IGNORED};

} // namespace parhive
