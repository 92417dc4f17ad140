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

// Lexers are short-lived, so the hook is patched into the vtables that they share.
using FillBuffer = int (*)(base_lexer *, char *, unsigned);
struct LexerPatch {
  const char *table_name;
  FillBuffer ours;
  FillBuffer stock = nullptr;
  bool was_called = false;
};
template <int patch> int fill(base_lexer *source, char *buffer, unsigned room);
LexerPatch patches[] = {{"_ZTVN6octave5lexerE", fill<0>}, {"_ZTVN6octave10push_lexerE", fill<1>}};
auto &rewriters = *new std::map<const base_lexer *, rust::Box<ffi::HeaderRewriter>>;

// Octave 11 exports no way to create a parser or a reader, so we borrow those of `parse_fcn_file`.
// This callback gets its lexer before the first character is read.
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

// Octave may open the original of a file that was shipped with a job, even one that no manifest
// lists. This feeds the lexer the shipped copy instead.
void read_copy_instead(lexer &source) {
  const std::string copy = as_text(ffi::relocate(source.m_fcn_file_full_name));
  if (copy == source.m_fcn_file_full_name)
    return;
  // The copy goes through Octave's reader, which converts its encoding as it would the original's.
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
  // Leaves room in the buffer: rewriting adds at most 10 bytes to a header, which has at least 6.
  const int length = patches[patch].stock(source, buffer, room > 32 ? (room - 20) / 8 * 3 : room);
  if (length <= 0)
    rewriters.erase(source);
  if (length <= 0 || (is_pushed && was_empty))
    return length;
  auto rewriter = rewriters.find(source);
  // Starts a new rewriter if needed. After a parse error at the prompt, the old one may be stuck
  // inside a header.
  if (rewriter == rewriters.end() || begins ||
      (is_pushed && rewriter->second->in_header() && source->m_nesting_level.none()))
    rewriter = rewriters.insert_or_assign(source, ffi::new_header_rewriter()).first;
  const rust::Slice<std::uint8_t> whole(reinterpret_cast<std::uint8_t *>(buffer), room);
  return static_cast<int>(rewriter->second->rewrite(whole, length));
}

// Returns the function that was replaced, or null if the vtable cannot be changed.
FillBuffer replace_fill(const char *table_name, FillBuffer with) {
  auto *table = static_cast<FillBuffer *>(dlsym(RTLD_DEFAULT, table_name));
  if (!table)
    return nullptr;
  // A vtable's functions start after two words: the offset to the top, and the `type_info` pointer.
  FillBuffer *slot = table + 2 + virtual_slot_of(&base_lexer::fill_flex_buffer);
  const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  char *page = reinterpret_cast<char *>(slot) - reinterpret_cast<std::uintptr_t>(slot) % page_size;
  // The page stays writable: where Octave was linked without RELRO, it holds live data too.
  return mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0 ? std::exchange(*slot, with)
                                                                : nullptr;
}

// `lexer` reads files and `eval` strings, and `push_lexer` reads the prompt.
bool both_lexers_call_hook() {
  for (LexerPatch &patch : patches)
    patch.was_called = false;
  int status = 0;
  interpreter().eval_string(std::string("% a test"), true, status, 0);
  octave::push_lexer typed("% a test\n", true, interpreter());
  // `volatile` keeps the compiler from devirtualizing the call.
  base_lexer *volatile unknown = &typed;
  char buffer[64];
  unknown->fill_flex_buffer(buffer, sizeof buffer);
  rewriters.erase(&typed);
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
  // Futures and jobs need this even if the takeover has failed, so the lexers are hooked
  // temporarily.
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
