// On a worker, guard streams take the ids of the client's open files. A loop that uses one falls
// back to running on the client.
#pragma once

#include "codec/codec.h"

namespace parhive {

// On the client: writes the ids of its open files.
void write_client_files(Encoder &out);

class ClientFileGuards {
public:
  explicit ClientFileGuards(Decoder &in);
  ~ClientFileGuards();
  ClientFileGuards(const ClientFileGuards &) = delete;
  ClientFileGuards &operator=(const ClientFileGuards &) = delete;

private:
  std::vector<int> guarded_ids, reserved_descriptors;

  void guard_file(int number);
};

} // namespace parhive
