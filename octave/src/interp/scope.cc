#include "interp/scope.h"

#include "interp/builtins.h"
#include "interp/lexer_hook.h"

#include <map>
#include <optional>
#include <unordered_map>

namespace parhive {
namespace {

constexpr const char *wrapper_mark = "parhive guest";
// Bounds a worker's memory if a program keeps generating new loops, as with `eval`.
constexpr std::size_t max_loop_wrappers = 256;

octave_value parse_in(const Scope &scope, const std::string &name, const std::string &source) {
  return parse_as_file(source, name,
                       {scope.file, scope.folder, scope.dispatch_class, scope.package});
}

struct PrintedFile {
  WeakScope original;
  Tree tree;
  std::string source;
};

// Leaked on purpose: a static destructor would run after the interpreter is gone.
auto &printed_files = *new std::map<const void *, PrintedFile>;
auto &parsed_files = *new std::unordered_map<std::string, octave_value>;
auto &handle_wrappers = *new std::unordered_map<std::string, octave_value>;
auto &loop_wrappers = *new std::unordered_map<std::string, octave_value>;

const PrintedFile &printed(octave_user_function &primary) {
  const auto scope = primary.scope().get_rep();
  const auto known = printed_files.find(scope.get());
  if (known != printed_files.end() && !known->second.original.expired())
    return known->second;
  for (auto entry = printed_files.begin(); entry != printed_files.end();)
    entry = entry->second.original.expired() ? printed_files.erase(entry) : std::next(entry);
  Tree tree = tree_of_file(primary);
  std::string source = as_text(tree->source());
  return printed_files.emplace(scope.get(), PrintedFile{scope, std::move(tree), std::move(source)})
      .first->second;
}

// Code that returns to the process that sent it gets the original function, with its persistent
// variables.
octave_value primary_of(const Scope &scope) {
  for (const auto &[address, file] : printed_files)
    if (const auto original = file.original.lock();
        original && original->user_code() && file.source == scope.source &&
        as_text(ffi::original_path(original->fcn_file_name())) == scope.file)
      return {original->user_code(), true};
  octave_value &parsed = parsed_files[scope.file + '\0' + scope.source];
  if (parsed.is_undefined())
    parsed = parse_in(scope, scope.primary, scope.source);
  return parsed;
}

octave_user_function *function_of(const octave::symbol_scope &scope) {
  return scope ? as_function(scope.user_code()) : nullptr;
}

octave_user_function *parent_of(octave_user_function &function) {
  return function_of(function.parent_fcn_scope());
}

Scope place_of(octave_user_code &code) {
  Scope scope;
  scope.name = code.name();
  scope.file = as_text(ffi::original_path(code.fcn_file_name()));
  scope.folder = as_text(ffi::original_path(code.scope().dir_name()));
  scope.dispatch_class = code.dispatch_class();
  scope.package = code.package_name();
  return scope;
}

// Sets the scope's source and path from the file of `function`. Returns null if that file has no
// other functions to call.
const PrintedFile *locate(Scope &scope, octave_user_function *function) {
  while (function &&
         (function->is_anonymous_function() || function->scope().name() == wrapper_mark))
    function = parent_of(*function);
  if (!function)
    return nullptr;
  std::vector<std::string> path{function->name()};
  while (function->is_nested_function() && parent_of(*function)) {
    function = parent_of(*function);
    path.insert(path.begin(), function->name());
  }
  const bool is_inner = function->is_subfunction() || function->is_nested_function();
  if (function->is_subfunction() && parent_of(*function))
    function = parent_of(*function);
  if (!is_inner && function->subfunctions().empty())
    return nullptr;
  const PrintedFile &file = printed(*function);
  scope.source = file.source;
  scope.primary = function->name();
  scope.path = path;
  return &file;
}

void share(Scope &scope, const PrintedFile &file, const ffi::Tree &code, const FrameReader &read) {
  const std::vector<rust::String> path(scope.path.begin(), scope.path.end());
  const ffi::SharedVariables sharing =
      ffi::shared_variables(*file.tree, {path.data(), path.size()}, code);
  if (!sharing.refusal.empty())
    throw Refusal{std::string(sharing.refusal)};
  scope.needs_frames = sharing.needs_frames;
  for (const ffi::ParentVariable &variable : sharing.variables) {
    const std::string name(variable.name);
    const octave_value value = read(variable.depth, name);
    if (value.is_defined())
      scope.shared.push_back({variable.depth, name, value});
  }
}

std::vector<octave_value> functions_along(const Scope &scope) {
  std::vector<octave_value> chain;
  if (scope.source.empty())
    return chain;
  const octave_value primary = primary_of(scope);
  for (const std::string &name : scope.path) {
    const octave_value &outer = chain.empty() ? primary : chain.back();
    const bool is_primary = chain.empty() && name == scope.primary;
    chain.push_back(is_primary ? primary : outer.user_function_value()->subfunctions()[name]);
  }
  return chain;
}

octave_value make_wrapper(const Scope &scope, const std::string &source) {
  const std::string name(ffi::body_name());
  const std::string text = source.empty() ? "function " + name + " (), endfunction" : source;
  octave_value wrapper = parse_in(scope, name, text);
  octave_user_function &function = *wrapper.user_function_value();
  octave::symbol_scope own = function.scope();
  function.stash_function_name(scope.name);
  own.cache_name(wrapper_mark);
  own.cache_fcn_name(scope.name);
  // Loading a class defines the local functions under the name of its file, which here may be a
  // shipped copy.
  if (!scope.dispatch_class.empty())
    if (const octave::cdef_class its = octave::lookup_class(scope.dispatch_class, false);
        its.ok() && as_text(ffi::original_path(its.file_name())) == scope.file)
      own.cache_fcn_file_name(its.file_name());
  if (const octave_value owner = function_at(scope); owner.is_defined()) {
    own.set_parent(owner.user_function_value()->scope());
    own.set_primary_parent(primary_of(scope).user_function_value()->scope());
  }
  if (scope.needs_frames) {
    function.mark_as_nested_function();
    own.set_nesting_depth(scope.path.size());
  }
  return wrapper;
}

} // namespace

octave_value Scope::to_value() const {
  Cell variables(3, static_cast<octave_idx_type>(shared.size()));
  for (octave_idx_type k = 0; k < variables.columns(); k++) {
    variables(0, k) = static_cast<double>(shared[k].depth);
    variables(1, k) = shared[k].name;
    variables(2, k) = shared[k].value;
  }
  const Cell steps(std::list<std::string>(path.begin(), path.end()));
  return Cell(ovl(name, file, folder, dispatch_class, package, source, primary, steps, needs_frames,
                  variables));
}

Scope Scope::from_value(const octave_value &value) {
  const Cell parts = value.cell_value();
  octave_idx_type next = 0;
  const auto part = [&] { return parts.checkelem(next++); };
  Scope scope;
  for (std::string *text : {&scope.name, &scope.file, &scope.folder, &scope.dispatch_class,
                            &scope.package, &scope.source, &scope.primary})
    *text = part().string_value();
  // Octave finds private functions through this folder.
  scope.folder = as_text(ffi::relocate(scope.folder));
  const Cell steps = part().cell_value();
  for (octave_idx_type k = 0; k < steps.numel(); k++)
    scope.path.push_back(steps(k).string_value());
  scope.needs_frames = part().bool_value();
  const Cell variables = part().cell_value();
  for (octave_idx_type k = 0; k < variables.columns(); k++)
    scope.shared.push_back({variables.checkelem(0, k).ulong_value(),
                            variables.checkelem(1, k).string_value(), variables.checkelem(2, k)});
  return scope;
}

octave_value in_current_frames(std::size_t depth, const std::string &name) {
  std::vector<std::shared_ptr<octave::stack_frame>> frames;
  for (auto frame = evaluator().get_current_stack_frame(); frame; frame = frame->access_link())
    frames.push_back(frame);
  return depth < frames.size() ? frames[frames.size() - 1 - depth]->varval(name) : octave_value();
}

Scope scope_of(octave_user_code *owner, const ffi::Tree &code, const FrameReader &read) {
  if (!owner)
    return {};
  Scope scope = place_of(*owner);
  if (const PrintedFile *file = locate(scope, as_function(owner)))
    share(scope, *file, code, read);
  return scope;
}

Scope scope_of_inner(octave_user_function &function, const FrameReader &read) {
  Scope scope = place_of(function);
  const PrintedFile *file = locate(scope, &function);
  if (file && function.is_nested_function()) {
    scope.path.pop_back();
    share(scope, *file, *tree_of_name(function.name()), read);
  }
  return scope;
}

Scope scope_of_definition(octave_user_function &function) {
  Scope scope = place_of(function);
  scope.source = printed(function).source;
  scope.primary = function.name();
  scope.path = {function.name()};
  return scope;
}

octave_value function_at(const Scope &scope) {
  const std::vector<octave_value> chain = functions_along(scope);
  return chain.empty() ? octave_value() : chain.back();
}

octave_value wrapper_of(const Scope &scope, const std::string &source) {
  // Reloads the class, which may have been cleared since the wrapper was cached.
  if (!scope.dispatch_class.empty())
    octave::lookup_class(scope.dispatch_class, false);
  std::string key = scope.needs_frames ? "nested" : "";
  for (const std::string *part :
       {&scope.name, &scope.file, &scope.folder, &scope.dispatch_class, &scope.source, &source})
    key.append(1, '\0').append(*part);
  for (const std::string &step : scope.path)
    key.append(1, '\0').append(step);
  if (loop_wrappers.size() > max_loop_wrappers)
    loop_wrappers.clear();
  // Function handles do not keep their wrapper alive, so `handle_wrappers` is never cleared.
  octave_value &wrapper = (source.empty() ? handle_wrappers : loop_wrappers)[key];
  if (wrapper.is_undefined())
    wrapper = make_wrapper(scope, source);
  return wrapper;
}

void ScopeFrames::Frames::push(const octave_value &function) {
  evaluator().push_stack_frame(function.user_function_value());
  count++;
}

ScopeFrames::Frames::~Frames() {
  while (count-- > 0)
    evaluator().pop_stack_frame();
}

ScopeFrames::ScopeFrames(const Scope &scope, const octave_value &wrapper) {
  if (scope.needs_frames)
    for (const octave_value &function : functions_along(scope)) {
      frames.push(function);
      for (const SharedVariable &variable : scope.shared)
        if (variable.depth + 1 == static_cast<std::size_t>(frames.count))
          evaluator().assign(variable.name, variable.value);
    }
  if (wrapper.is_defined())
    frames.push(wrapper);
}

octave_value evaluate(const std::string &expression) {
  const octave::unwind_action restore(
      [answer = evaluator().varval("ans")] { evaluator().assign("ans", answer); });
  const WithoutWarnings quietly;
  int status = 0;
  const octave_value_list values = interpreter().eval_string(expression, true, status, 1);
  if (values.empty())
    error_with_id("parhive:internal", "'%s' is not an expression", expression.c_str());
  return values(0);
}

} // namespace parhive
