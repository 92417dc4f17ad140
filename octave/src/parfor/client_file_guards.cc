#include "parfor/client_file_guards.h"

#include "worker/worker.h"

#include <fcntl.h>
#include <unistd.h>

namespace parhive {
namespace {

constexpr const char *guard_stream_name = "<a file of the client>";

octave::stream_list &streams() { return interpreter().get_stream_list(); }

class GuardStream : public octave::base_stream {
public:
  explicit GuardStream(int number) : number(number) {}
  int file_number() const override { return number; }
  std::string name() const override { return guard_stream_name; }

  int seek(off_t, int) override { return abandon_and_return(-1); }
  off_t tell() override { return abandon_and_return(-1); }
  bool eof() const override { return abandon_and_return(true); }
  std::istream *input_stream() override { return abandon_and_return(nullptr); }
  std::ostream *output_stream() override { return abandon_and_return(nullptr); }
  void do_close() override { abandon_and_return(0); }

private:
  int number;

  template <class Result> Result abandon_and_return(Result result) const {
    abandon_loop(std::string(ffi::client_file_refusal("file " + std::to_string(number) + ",")));
    return result;
  }
};

} // namespace

octave_value open_file_ids() { return streams().open_file_numbers(); }

ClientFileGuards::ClientFileGuards(const octave_value &ids) {
  const NDArray files = ids.array_value();
  for (octave_idx_type k = 0; k < files.numel(); k++)
    guard_file(static_cast<int>(files(k)));
}

void ClientFileGuards::guard_file(int number) {
  if (ffi::is_open_file(number))
    return;
  // Octave's file ids are descriptors. This one is reserved, so that no file that the loop opens
  // gets it.
  if (fcntl(number, F_GETFD) < 0) {
    const int placeholder = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, number);
    reserved_descriptors.push_back(placeholder);
  }
  octave::stream guard(new GuardStream(number));
  guarded_ids.push_back(streams().insert(guard));
}

ClientFileGuards::~ClientFileGuards() {
  for (const int number : guarded_ids)
    if (ffi::is_open_file(number) && streams().lookup(number).name() == guard_stream_name)
      streams().remove(number);
  for (const int descriptor : reserved_descriptors)
    close(descriptor);
}

} // namespace parhive
