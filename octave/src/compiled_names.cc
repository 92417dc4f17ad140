#include "compiled_names.h"

#include "public_call.h"

// Each with the classic name that Rust knows it by. These go before the path, so none may be a name
// that users give to their own functions.
#define PARHIVE_COMPILED_NAMES(X)                                                                  \
  X(labindex, labindex)                                                                            \
  X(spmdIndex, labindex)                                                                           \
  X(numlabs, numlabs)                                                                              \
  X(spmdSize, numlabs)                                                                             \
  X(labSend, labSend)                                                                              \
  X(spmdSend, labSend)                                                                             \
  X(labReceive, labReceive)                                                                        \
  X(spmdReceive, labReceive)                                                                       \
  X(labSendReceive, labSendReceive)                                                                \
  X(spmdSendReceive, labSendReceive)                                                               \
  X(labProbe, labProbe)                                                                            \
  X(spmdProbe, labProbe)                                                                           \
  X(labBarrier, labBarrier)                                                                        \
  X(spmdBarrier, labBarrier)                                                                       \
  X(labBroadcast, labBroadcast)                                                                    \
  X(spmdBroadcast, labBroadcast)

namespace parhive {
namespace {

std::string help_of(const std::string &name) {
  const std::string library = evaluator().lookup_autoload(name);
  const std::string folder = library.substr(0, library.rfind('/', library.rfind('/') - 1));
  return query_builtin("get_help_text_from_file", ovl(folder + "/" + name + ".m"))(0)
      .string_value();
}

#define PARHIVE_QUOTE(name, classic) #name,
constexpr const char *names[] = {PARHIVE_COMPILED_NAMES(PARHIVE_QUOTE)};

} // namespace

void install_compiled_names(const std::string &library) {
  for (const char *name : names)
    evaluator().add_autoload(name, library);
}

void remove_compiled_names(const std::string &library) {
  for (const char *name : names)
    evaluator().remove_autoload(name, library);
}

} // namespace parhive

#define PARHIVE_DEFINE(name, classic)                                                              \
  DEFUN_DLD(name, arguments, outputs, "-*- texinfo -*-\n" + parhive::help_of(#name)) {             \
    return parhive::serving([&] { return parhive::call_public(#classic, arguments, outputs); });   \
  }
PARHIVE_COMPILED_NAMES(PARHIVE_DEFINE)
