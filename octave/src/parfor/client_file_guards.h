// On a worker, guard streams take the ids of the client's open files. A loop that uses one falls
// back to running on the client.
#pragma once

#include "codec/codec.h"

namespace parhive {

// On the client: returns the ids of its open files.
octave_value open_file_ids();

class ClientFileGuards {
public:
  explicit ClientFileGuards(const octave_value &ids);
  ~ClientFileGuards();
  ClientFileGuards(const ClientFileGuards &) = delete;
  ClientFileGuards &operator=(const ClientFileGuards &) = delete;

private:
  std::vector<int> guarded_ids, reserved_descriptors;

  void guard_file(int number);
};

} // namespace parhive
