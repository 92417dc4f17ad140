#include "client_state.h"

#include "worker.h"

#include <fcntl.h>
#include <unistd.h>

namespace parhive {
namespace {

constexpr const char *tripwire_name = "<a file of the client>";

// Globals that each process has set for itself, with the client's value then.
auto &own_globals = *new std::map<std::string, octave_value>;

octave::stream_list &streams() { return interpreter().get_stream_list(); }

class Tripwire : public octave::base_stream {
public:
  explicit Tripwire(int number) : number(number) {}
  int file_number() const override { return number; }
  std::string name() const override { return tripwire_name; }

  int seek(off_t, int) override { return trip(-1); }
  off_t tell() override { return trip(-1); }
  bool eof() const override { return trip(true); }
  std::istream *input_stream() override { return trip(nullptr); }
  std::ostream *output_stream() override { return trip(nullptr); }
  void do_close() override { trip(0); }

private:
  int number;

  template <class Result> Result trip(Result result) const {
    abandon(std::string(ffi::client_file_refusal("file " + std::to_string(number) + ",")));
    return result;
  }
};

bool is_unchanged(const octave_value &before, const octave_value &now) {
  if (before.is_copy_of(now))
    return true;
  Encoder first(Encoder::Into::Memory), second(Encoder::Into::Memory);
  first.is_verbatim = second.is_verbatim = true;
  first.value(before);
  second.value(now);
  return first.memory() == second.memory();
}

} // namespace

void write_client_state(Encoder &out) {
  std::list<std::string> names = evaluator().global_variable_names();
  names.remove_if([](const std::string &name) {
    const auto own = own_globals.find(name);
    if (own != own_globals.end() && own->second.is_copy_of(evaluator().global_varval(name)))
      return true;
    own_globals.erase(name);
    return false;
  });
  out.value(Cell(names));
  out.value(streams().open_file_numbers());
}

void run_setting_own_globals(const std::function<void()> &command) {
  std::map<std::string, octave_value> before;
  for (const std::string &name : evaluator().global_variable_names())
    before[name] = evaluator().global_varval(name);
  command();
  for (const std::string &name : evaluator().global_variable_names())
    if (const octave_value now = evaluator().global_varval(name); !now.is_copy_of(before[name]))
      own_globals[name] = now;
}

ClientState::ClientState(Decoder &in) {
  const Cell names = in.value().cell_value();
  for (octave_idx_type k = 0; k < names.numel(); k++)
    unfetched.insert(names(k).string_value());
  const NDArray files = in.value().array_value();
  for (octave_idx_type k = 0; k < files.numel(); k++)
    guard_file(static_cast<int>(files(k)));
}

void ClientState::guard_file(int number) {
  if (ffi::is_open_file(number))
    return;
  // Octave numbers a file by its descriptor, so the loop's own files must not get this one.
  if (fcntl(number, F_GETFD) < 0) {
    const int placeholder = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, number);
    reserved_descriptors.push_back(placeholder);
  }
  octave::stream tripwire(new Tripwire(number));
  tripwires.push_back(streams().insert(tripwire));
}

ClientState::~ClientState() {
  for (const int number : tripwires)
    if (ffi::is_open_file(number) && streams().lookup(number).name() == tripwire_name)
      streams().remove(number);
  for (const int descriptor : reserved_descriptors)
    close(descriptor);
  for (const auto &[name, global] : borrowed)
    evaluator().global_assign(name, global.workers_own);
}

void ClientState::declare(const std::string &name, ffi::Worker &worker) {
  if (unfetched.erase(name) == 0)
    return;
  rust::Box<ffi::View> answer = worker.fetch_global(name);
  if (answer->bytes().empty())
    throw octave::interrupt_exception();
  const octave_value value = Decoder(std::move(answer)).borrowed_value();
  if (holds_handle_object(value))
    abandon_now("the global '" + name + "' holds a handle object, of which workers would have " +
                "only copies. Pass it as an argument.");
  borrowed[name] = {value, evaluator().global_varval(name)};
  evaluator().global_assign(name, value);
}

void ClientState::check_globals() const {
  for (const auto &[name, global] : borrowed)
    if (!is_unchanged(global.clients, evaluator().global_varval(name)))
      throw Refusal{"it changes the global '" + name + "', and each worker would change only its " +
                    "own copy. Return the value from the function instead. If each worker should " +
                    "have its own, run 'clear -global " + name + "' before the loop."};
}

void HandleWatch::add(const std::string &variable, Decoder &in, std::size_t first) {
  const auto watch = [&](const octave::cdef_object &object) {
    watched.push_back({variable, object, stored_properties(object)});
  };
  for (std::size_t k = first; k < in.handles.objects.size(); k++)
    watch(in.handles.objects[k]);
  for (const octave::cdef_object &object : std::exchange(in.unnumbered, {}).objects)
    watch(object);
}

void HandleWatch::check() const {
  for (const Watched &each : watched)
    for (const auto &[name, before] : each.properties)
      if (!before.is_copy_of(each.object.get(name)))
        throw Refusal{"it changes a " + each.object.class_name() + " in '" + each.variable +
                      "', which is a handle object, and workers have only copies of it. Collect " +
                      "the results in a cell array, and store them after the loop."};
}

} // namespace parhive
