// Stand-ins, on a worker, for the client's global variables and open files. They let a loop read
// the globals, and send it back to the client if it would change one or touch such a file.
#pragma once

#include "codec.h"

namespace parhive {

// The client's side: names the globals and files that a loop may meet.
void write_client_state(Encoder &out);
// Runs a command that workers run too. The globals that it sets are then each process's own.
void run_setting_own_globals(const std::function<void()> &command);

class ClientState {
public:
  explicit ClientState(Decoder &in);
  ~ClientState();
  ClientState(const ClientState &) = delete;
  ClientState &operator=(const ClientState &) = delete;

  // Code is about to declare `name` global.
  void declare(const std::string &name, ffi::Worker &worker);
  // Throws a `Refusal` if the loop has changed one of the client's globals.
  void check_globals() const;

private:
  struct Borrowed {
    octave_value clients, workers_own;
  };
  std::set<std::string> unfetched;
  std::map<std::string, Borrowed> borrowed;
  std::vector<int> tripwires, reserved_descriptors;

  void guard_file(int number);
};

// Tells whether a loop has changed handle objects that it was sent.
class HandleWatch {
public:
  // Watches the objects from number `first` on, and takes the unnumbered ones.
  void add(const std::string &variable, Decoder &in, std::size_t first);
  // Throws a `Refusal` that names the variable.
  void check() const;

private:
  struct Watched {
    std::string variable;
    octave::cdef_object object;
    // While these are held, any change to a property makes a new value.
    std::vector<std::pair<std::string, octave_value>> properties;
  };
  std::vector<Watched> watched;
};

} // namespace parhive
