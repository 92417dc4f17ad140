#include "site.h"

#include <set>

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

void warn_of_stale_read(const std::string &loop, const rust::String &read) {
  warning_with_id("parhive:parfor:temporary",
                  "%s after %s, but that loop's temporaries and loop variable stay on the workers, "
                  "so it does not have the last iteration's value. Store it in a sliced array.",
                  std::string(read).c_str(), loop.c_str());
}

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
    const ffi::Afterwards found =
        entering([&] { return ffi::follow_lost(*tree_around(list, nullptr), as_slice(lost)); });
    if (!found.stale_read.empty())
      return warn_of_stale_read(unchecked.loop, found.stale_read);
    for (const rust::String &name : lost)
      if (std::count(found.still_lost.begin(), found.still_lost.end(), name) == 0)
        unchecked.variables.erase(std::string(name));
    expects_stale_reads = !found.still_lost.empty();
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

void Site::note_lost(const rust::Vec<rust::String> &lost) const {
  std::optional<Tree> around;
  try {
    if (!is_in_host) {
      octave::tree_statement_list *outermost = nullptr;
      for (const RunningList *running = RunningList::innermost;
           running && contains(&running->list, command); running = running->outer)
        outermost = &running->list;
      if (outermost)
        around = tree_around(*outermost, &command);
    } else if (is_first(host->fcn_file_name() + ":" + host->name() + ":" +
                        std::to_string(command.line()) + ":" + std::to_string(command.column()))) {
      octave_user_function *function = as_function(host);
      around = function ? tree_around(*function, &command) : tree_around(*host->body(), &command);
    }
  } catch (const Refusal &) {
    // Code too deep to follow gets no warning.
    return;
  }
  if (!around)
    return;
  const ffi::Afterwards found = ffi::follow_lost(**around, as_slice(lost));
  if (!found.stale_read.empty()) {
    if (is_in_host || is_first(name() + std::string(found.stale_read)))
      warn_of_stale_read(name(), found.stale_read);
  } else if (!host) {
    unchecked = {name(), {}};
    for (const rust::String &variable : found.still_lost)
      unchecked.variables[std::string(variable)] = address_of(std::string(variable));
    RunningList::expects_stale_reads = !found.still_lost.empty();
  }
}

} // namespace parhive
