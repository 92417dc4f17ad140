#include "parfor/client_files.h"

#include "worker/worker.h"

#include <fcntl.h>
#include <unistd.h>

namespace parhive {
namespace {

constexpr const char *tripwire_name = "<a file of the client>";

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

} // namespace

void write_client_files(Encoder &out) { out.value(streams().open_file_numbers()); }

ClientFiles::ClientFiles(Decoder &in) {
  const NDArray files = in.value().array_value();
  for (octave_idx_type k = 0; k < files.numel(); k++)
    guard_file(static_cast<int>(files(k)));
}

void ClientFiles::guard_file(int number) {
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

ClientFiles::~ClientFiles() {
  for (const int number : tripwires)
    if (ffi::is_open_file(number) && streams().lookup(number).name() == tripwire_name)
      streams().remove(number);
  for (const int descriptor : reserved_descriptors)
    close(descriptor);
}

} // namespace parhive
