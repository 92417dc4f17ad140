#include "interp/lexer_hook.h"

#include "ffi/bridge.h"
#include "interp/builtins.h"
#include "interp/hooks.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

namespace parhive {
namespace {

using octave::base_lexer;
using octave::lexer;

// Lexers come and go, so their shared tables of virtual functions are patched.
using FillBuffer = int (*)(base_lexer *, char *, unsigned);
struct LexerPatch {
  const char *table_name;
  FillBuffer ours;
  FillBuffer stock = nullptr;
  bool was_called = false;
};
template <int patch> int fill(base_lexer *source, char *buffer, unsigned room);
LexerPatch patches[] = {{"_ZTVN6octave5lexerE", fill<0>}, {"_ZTVN6octave10push_lexerE", fill<1>}};
auto &menders = *new std::map<const base_lexer *, rust::Box<ffi::Mender>>;

// Octave 11 exports no way to make a parser or a reader, so we borrow those of `parse_fcn_file`.
// This is given its lexer, before the first character is read.
const std::function<void(lexer &)> *on_next_file = nullptr;

octave_value parse_file(const std::string &path, const std::string &name, const FilePlace &place,
                        const std::function<void(lexer &)> &prepare) {
  const octave::unwind_protect_var<decltype(on_next_file)> restore(on_next_file, &prepare);
  return octave::parse_fcn_file(interpreter(), path, name, place.folder, place.dispatch_class,
                                place.package, false, false, false, false);
}

std::string read_to_end(lexer &source) {
  std::string text;
  for (bool has_ended = false; !has_ended;)
    text += source.m_reader.get_input("", has_ended);
  return text;
}

// Octave may find the original of a file that was copied, even of one that no manifest lists.
void read_copy_instead(lexer &source) {
  const std::string copy = as_text(ffi::relocate(source.m_fcn_file_full_name));
  if (copy == source.m_fcn_file_full_name)
    return;
  // Octave's reader decodes the copy as it would the original.
  parse_file(copy, source.m_fcn_file_name, {copy, source.m_dir_name, "", ""}, [&](lexer &other) {
    source.m_input_buf.fill(read_to_end(other), false);
    const WithoutWarnings quietly;
    read_to_end(source);
  });
}

void begin_file(lexer &source) {
  if (on_next_file)
    return (*std::exchange(on_next_file, nullptr))(source);
  if (hooks.before_parsing) {
    hooks.before_parsing(source.m_fcn_file_full_name);
    read_copy_instead(source);
  }
}

template <int patch> int fill(base_lexer *source, char *buffer, unsigned room) {
  patches[patch].was_called = true;
  const bool is_pushed = source->is_push_lexer(), was_empty = source->m_input_buf.empty();
  const bool begins = !is_pushed && was_empty && static_cast<lexer *>(source)->m_initial_input;
  if (begins && source->input_from_file())
    begin_file(*static_cast<lexer *>(source));
  // Mending adds at most 10 bytes for a header of at least 6.
  const int length = patches[patch].stock(source, buffer, room > 32 ? (room - 20) / 8 * 3 : room);
  if (length <= 0)
    menders.erase(source);
  if (length <= 0 || (is_pushed && was_empty))
    return length;
  auto mender = menders.find(source);
  // After a parse error at the prompt, a header may have been left open.
  if (mender == menders.end() || begins ||
      (is_pushed && mender->second->in_header() && source->m_nesting_level.none()))
    mender = menders.insert_or_assign(source, ffi::new_mender()).first;
  const rust::Slice<std::uint8_t> whole(reinterpret_cast<std::uint8_t *>(buffer), room);
  return static_cast<int>(mender->second->mend(whole, length));
}

// Returns the function that was there; null if the table cannot be changed.
FillBuffer replace_fill(const char *table_name, FillBuffer with) {
  auto *table = static_cast<FillBuffer *>(dlsym(RTLD_DEFAULT, table_name));
  if (!table)
    return nullptr;
  // Functions start after the offset to the top and the type's description.
  FillBuffer *slot = table + 2 + virtual_slot_of(&base_lexer::fill_flex_buffer);
  const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  char *page = reinterpret_cast<char *>(slot) - reinterpret_cast<std::uintptr_t>(slot) % page_size;
  // The page stays writable: where Octave was linked without RELRO, it holds live data too.
  return mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0 ? std::exchange(*slot, with)
                                                                : nullptr;
}

// The first kind of lexer reads files and `eval`; the second reads the prompt.
bool both_lexers_call_hook() {
  for (LexerPatch &patch : patches)
    patch.was_called = false;
  int status = 0;
  interpreter().eval_string(std::string("% a test"), true, status, 0);
  octave::push_lexer typed("% a test\n", true, interpreter());
  // Keeps the compiler from calling the stock function directly.
  base_lexer *volatile unknown = &typed;
  char buffer[64];
  unknown->fill_flex_buffer(buffer, sizeof buffer);
  menders.erase(&typed);
  return patches[0].was_called && patches[1].was_called;
}

} // namespace

bool hook_lexers() {
  for (LexerPatch &patch : patches)
    if (!patch.stock)
      patch.stock = replace_fill(patch.table_name, patch.ours);
  if (patches[0].stock && patches[1].stock && both_lexers_call_hook())
    return true;
  unhook_lexers();
  return false;
}

void unhook_lexers() {
  for (LexerPatch &patch : patches)
    if (patch.stock)
      replace_fill(patch.table_name, std::exchange(patch.stock, nullptr));
}

octave_value parse_as_file(const std::string &text, const std::string &name,
                           const FilePlace &place) {
  // Futures and jobs also work where the keywords could not be taken over.
  const bool was_hooked = patches[0].stock != nullptr;
  const octave::unwind_action restore([&] { was_hooked ? void() : unhook_lexers(); });
  if (!was_hooked && !hook_lexers())
    error_with_id("parhive:takeover", "parhive cannot read code from another process on this "
                                      "Octave. Use an Octave that the README lists.");
  const WithoutWarnings quietly;
  octave_value function = parse_file("/dev/null", name, place, [&](lexer &source) {
    source.m_fcn_file_full_name = place.path;
    source.m_input_buf.fill(text, false);
  });
  if (!function.is_user_function())
    error_with_id("parhive:internal", "code from another process does not parse");
  return function;
}

} // namespace parhive
