// Stand-ins, on a worker, for the client's open files. They send a loop that touches one back to
// the client.
#pragma once

#include "codec/codec.h"

namespace parhive {

// The client's side.
void write_client_files(Encoder &out);

class ClientFiles {
public:
  explicit ClientFiles(Decoder &in);
  ~ClientFiles();
  ClientFiles(const ClientFiles &) = delete;
  ClientFiles &operator=(const ClientFiles &) = delete;

private:
  std::vector<int> tripwires, reserved_descriptors;

  void guard_file(int number);
};

} // namespace parhive
