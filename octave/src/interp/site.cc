#include "interp/site.h"

#include <set>
#include <unordered_map>

namespace parhive {
namespace {

// A program that keeps writing new loops must not fill the memory.
constexpr std::size_t most_remembered = 10000;

// Whether this is the first time for `key` since the last prompt.
bool is_first(const std::string &key) {
  static auto &seen = *new std::set<std::string>;
  static double prompt_time = 0;
  const double latest = Vlast_prompt_time.double_value();
  if ((interpreter().interactive() && std::exchange(prompt_time, latest) != latest) ||
      seen.size() > most_remembered)
    seen.clear();
  return seen.insert(key).second;
}

constexpr const char *stale_read_id = "parhive:parfor:temporary";

std::string stale_read_message(const std::string &loop, const ffi::LaterRead &read) {
  return "'" + std::string(read.name) + "' " + std::string(read.how) + " after " + loop +
         ", but does not have the last iteration's value: that stays on the workers if the " +
         "variable was set before the loop, or cannot travel. Store it in a sliced array.";
}

struct KnownAfterwards {
  WeakScope scope;
  std::vector<rust::String> temporaries;
  ffi::Afterwards found;
};

// What the last loop at the top level lost, while the statements after it are still to be typed.
struct Unchecked {
  std::string loop;
  // The address of each variable's value then, to tell whether it has been set since.
  std::map<std::string, const void *> variables;
} unchecked;

const void *address_of(const std::string &name) { return &evaluator().varval(name).get_rep(); }

} // namespace

void RunningList::check_stale_reads() const {
  if (!evaluator().at_top_level())
    return;
  rust::Vec<rust::String> lost;
  for (const auto &[name, address] : unchecked.variables)
    if (address == address_of(name))
      lost.push_back(name);
  expects_stale_reads = false;
  try {
    const ffi::Afterwards found = entering(
        [&] { return ffi::follow_temporaries(*tree_around(list, nullptr), as_slice(lost)); });
    if (!found.reads.empty())
      return warning_with_id(stale_read_id, "%s",
                             stale_read_message(unchecked.loop, found.reads[0]).c_str());
    for (const rust::String &name : lost)
      if (std::count(found.open.begin(), found.open.end(), name) == 0)
        unchecked.variables.erase(std::string(name));
    expects_stale_reads = !found.open.empty();
  } catch (const Refusal &) {
    // Code too deep to follow gets no warning.
    return;
  }
}

Site::Site(octave::tree_command &command, const char *kind)
    : command(command),
      host(evaluator().get_current_stack_frame()->function() ? evaluator().current_user_code()
                                                             : nullptr),
      kind(kind), is_in_host(host && contains(host->body(), command)) {}

std::string Site::name() const {
  const std::string file = host ? octave::sys::env::base_pathname(host->fcn_file_name()) : "";
  const std::string line = std::to_string(command.line());
  if (is_in_host && !file.empty())
    return "the " + kind + " at " + file + ":" + line;
  if (is_in_host)
    return "the " + kind + " at line " + line + " of " + host->name();
  return host ? "the " + kind + " that " + host->name() + " evaluates" : "the " + kind;
}

void Site::warn_once(const char *id, const std::string &message) const {
  octave::error_system &errors = interpreter().get_error_system();
  const octave::unwind_action restore(&octave::error_system::set_quiet_warning, &errors,
                                      errors.quiet_warning());
  const std::string file = host ? host->fcn_file_name() : "";
  if (!is_first(file + ":" + std::to_string(command.line()) + message))
    errors.set_quiet_warning(true);
  warning_with_id(id, "%s", message.c_str());
}

ffi::Afterwards Site::afterwards(const rust::Vec<rust::String> &temporaries) const {
  // It outlives the interpreter, so it is never destroyed.
  static auto &known = *new std::unordered_map<const void *, KnownAfterwards>;
  const std::vector<rust::String> names(temporaries.begin(), temporaries.end());
  if (const auto earlier = known.find(&command);
      is_in_host && earlier != known.end() &&
      earlier->second.scope.lock() == host->scope().get_rep() &&
      earlier->second.temporaries == names)
    return earlier->second.found;
  ffi::Afterwards found;
  try {
    octave::tree_statement_list *outermost = is_in_host ? host->body() : nullptr;
    for (const RunningList *running = RunningList::innermost;
         !is_in_host && running && contains(&running->list, command); running = running->outer)
      outermost = &running->list;
    if (octave_user_function *function = is_in_host ? as_function(host) : nullptr)
      found = ffi::follow_temporaries(*tree_around(*function, &command), as_slice(temporaries));
    else if (outermost)
      found = ffi::follow_temporaries(*tree_around(*outermost, &command), as_slice(temporaries));
  } catch (const Refusal &) {
    // Code too deep to follow may read any.
    found.open = temporaries;
  }
  if (known.size() > most_remembered)
    known.clear();
  if (is_in_host)
    known[&command] = {host->scope().get_rep(), names, found};
  return found;
}

void Site::note_stale(const ffi::Afterwards &stale) const {
  if (!stale.reads.empty()) {
    const std::string message = stale_read_message(name(), stale.reads[0]);
    if (is_first((host ? host->fcn_file_name() : "") + message))
      warning_with_id(stale_read_id, "%s", message.c_str());
  } else if (!host) {
    unchecked = {name(), {}};
    for (const rust::String &variable : stale.open)
      unchecked.variables[std::string(variable)] = address_of(std::string(variable));
    RunningList::expects_stale_reads = !stale.open.empty();
  }
}

} // namespace parhive
