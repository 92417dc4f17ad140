#include "parfor/side_effects.h"

#include "interp/builtins.h"
#include "state/filling.h"
#include "worker/worker.h"

#include <deque>
#include <sys/stat.h>

namespace parhive {
namespace {

// The position of each file that is open for appending. It outlives the interpreter.
auto &appended_files = *new std::map<int, off_t>;

// By the clock that stamps files.
timespec chunk_began = {};
// The latest results of tempname and its like, and whether this chunk has asked which worker it is
// on.
auto &own_names = *new std::deque<std::string>;
constexpr std::size_t most_own_names = 256;
bool knows_its_worker = false;

// Each process does a set-up once, so the client's own is no repetition.
void before_own_effect() {
  if (!Filling::is_setting_up())
    before_side_effect();
}

bool has_text(const octave_value &value, const std::string &part) {
  return value.is_string() && value.rows() == 1 &&
         value.string_value().find(part) != std::string::npos;
}

bool is_own_file(const std::string &file) {
  const std::string path = octave::sys::env::make_absolute(file);
  const auto is_part = [&](const std::string &name) {
    return path.find(name) != std::string::npos;
  };
  return knows_its_worker || path.rfind("/dev/", 0) == 0 ||
         std::any_of(own_names.begin(), own_names.end(), is_part);
}

void note_own_name() {
  Filling::note_process_bound();
  if (ImportedState::current && !Filling::is_setting_up())
    ImportedState::current->has_own_name = true;
}

void abandon_if_shared(const octave_value &file) {
  if (ImportedState::current->mode == StateMode::Loop && file.is_string() && file.rows() == 1 &&
      !is_own_file(file.string_value()))
    abandon_now("a function's set-up begins the file '" + file.string_value() +
                "' anew, which each worker " +
                "would do over the others' lines. Open it for appending, or give it a name from "
                "tempname. " +
                std::string(ffi::private_state_advice()));
}

off_t position_in(int file) { return interpreter().get_stream_list().lookup(file).tell(); }

octave_value_list run_command(const octave_value &stock, const octave_value_list &arguments,
                              int outputs) {
  before_own_effect();
  if (ImportedState::current)
    ImportedState::current->note_environment_read();
  if (!arguments.empty() && arguments(0).is_string() && arguments(0).rows() == 1)
    ffi::before_command(arguments(0).string_value());
  const octave::unwind_action ending([] { ffi::after_command(); });
  return call_unframed(stock, arguments, outputs);
}

octave_value_list open_file(const octave_value &stock, const octave_value_list &arguments,
                            int outputs) {
  const bool appends =
      arguments.length() > 1 && (has_text(arguments(1), "a") || has_text(arguments(1), "A") ||
                                 (has_text(arguments(1), "r") && has_text(arguments(1), "+")));
  if (appends)
    before_own_effect();
  if (arguments.length() > 1 && has_text(arguments(1), "w") && Filling::is_in_first_call())
    abandon_if_shared(arguments(0));
  octave_value_list results = call_unframed(stock, arguments, outputs);
  if (appends && !results.empty() && results(0).is_real_scalar() && results(0).int_value() > 2)
    appended_files[results(0).int_value()] = position_in(results(0).int_value());
  return results;
}

octave_value_list close_file(const octave_value &stock, const octave_value_list &arguments,
                             int outputs) {
  check_appended_files();
  octave_value_list results = call_unframed(stock, arguments, outputs);
  check_appended_files();
  return results;
}

octave_value_list save_file(const octave_value &stock, const octave_value_list &arguments,
                            int outputs) {
  for (octave_idx_type k = 0; k < arguments.length(); k++)
    if (has_text(arguments(k), "-append"))
      before_own_effect();
  return call_unframed(stock, arguments, outputs);
}

octave_value_list make_own_name(const octave_value &stock, const octave_value_list &arguments,
                                int outputs) {
  note_own_name();
  octave_value_list results = call_unframed(stock, arguments, outputs);
  // mkstemp gives the name second, and getpid a number.
  const octave_value name = results.length() > 1 ? results(1) : results(0);
  if (!name.isempty())
    own_names.push_back(name.is_string() ? octave::sys::env::base_pathname(name.string_value())
                                         : std::to_string(name.long_value()));
  if (own_names.size() > most_own_names)
    own_names.pop_front();
  return results;
}

// A file that this chunk has written is its own to remove, since it would write it again.
octave_value_list remove_file(const octave_value &stock, const octave_value_list &arguments,
                              int outputs) {
  struct stat file = {};
  if (!arguments.empty() && arguments(0).is_string() && arguments(0).rows() == 1 &&
      lstat(arguments(0).string_value().c_str(), &file) == 0 &&
      std::tie(file.st_mtim.tv_sec, file.st_mtim.tv_nsec) <
          std::tie(chunk_began.tv_sec, chunk_began.tv_nsec))
    before_own_effect();
  return call_unframed(stock, arguments, outputs);
}

} // namespace

void watch_side_effects() {
  wrap_builtin<run_command, 0>("system");
  wrap_builtin<run_command, 1>("popen");
  wrap_builtin<run_command, 2>("popen2");
  wrap_builtin<open_file>("fopen");
  wrap_builtin<close_file>("fclose");
  wrap_builtin<save_file>("save");
  wrap_builtin<remove_file, 0>("unlink");
  wrap_builtin<remove_file, 1>("rename");
  wrap_builtin<remove_file, 2>("rmdir");
  wrap_builtin<make_own_name, 0>("tempname");
  wrap_builtin<make_own_name, 1>("mkstemp");
  wrap_builtin<make_own_name, 2>("getpid");
}

void note_chunk_start() {
  clock_gettime(CLOCK_REALTIME_COARSE, &chunk_began);
  knows_its_worker = false;
}

void note_worker_identity_read() {
  knows_its_worker = true;
  note_own_name();
}

void check_appended_files() {
  for (auto file = appended_files.begin(); file != appended_files.end();) {
    if (!ffi::is_open_file(file->first)) {
      file = appended_files.erase(file);
      continue;
    }
    if (const off_t now = position_in(file->first);
        std::exchange(file->second, now) != now && !Filling::is_setting_up())
      after_side_effect();
    ++file;
  }
}

} // namespace parhive
