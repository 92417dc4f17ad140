#include "takeover.h"

#include "array_calls.h"
#include "broadcasts.h"
#include "job_worker.h"
#include "parfor.h"
#include "script_functions.h"
#include "site.h"
#include "spmd.h"
#include "state_hooks.h"
#include "trail.h"
#include "worker.h"

#include <cstring>
#include <dlfcn.h>
#include <sys/mman.h>
#include <typeinfo>
#include <unistd.h>

namespace parhive {
namespace {

using namespace octave;

// While the takeover tests itself, counts the loops that reach it.
int *loops_seen = nullptr;
const bool *const has_state_requests = ffi::state_request_flag();

// The live evaluator is given this class's table of virtual functions.
class Evaluator : public tree_evaluator {
public:
  using tree_evaluator::tree_evaluator;

  void visit_simple_for_command(tree_simple_for_command &loop) override {
    if (!loop.in_parallel() && is_drange_loop(loop))
      run_drange_loop([&] { tree_evaluator::visit_simple_for_command(loop); });
    else if (!loop.in_parallel() || (is_worker() && !serves_job()))
      tree_evaluator::visit_simple_for_command(loop);
    else if (loops_seen)
      ++*loops_seen;
    else
      run_parfor(loop);
  }

  void visit_spmd_command(tree_spmd_command &block) override { run_spmd(block); }

  void visit_statement_list(tree_statement_list &list) override {
    before_iteration(list);
    const RunningList running(list);
    const TrailFrame frame;
    if (list.is_function_body())
      return run_function_body(list);
    if (!list.is_script_body())
      return tree_evaluator::visit_statement_list(list);
    before_script();
    const ScriptFunctions defined(list);
    tree_evaluator::visit_statement_list(list);
  }

  void visit_statement(tree_statement &statement) override {
    const TrailLine line(statement);
    Call *const call = Call::innermost;
    if (call)
      call->statement = &statement;
    if (const auto *facts = call && call->state ? call->state->facts_of(&statement) : nullptr)
      run_followed_statement(*facts, [&] { tree_evaluator::visit_statement(statement); });
    else
      tree_evaluator::visit_statement(statement);
    if (holds_broadcasts)
      release_broadcasts();
    if (__atomic_load_n(has_state_requests, __ATOMIC_RELAXED))
      entering([] { return ffi::answer_state_requests(), true; });
  }

  void visit_function_def(tree_function_def &definition) override {
    forget_defined_functions();
    tree_evaluator::visit_function_def(definition);
  }

  void visit_decl_command(tree_decl_command &declaration) override {
    run_declaration(declaration, [&] { tree_evaluator::visit_decl_command(declaration); });
  }

private:
  void run_function_body(tree_statement_list &body) {
    octave_function *running = current_function();
    auto *function = running && running->is_user_function()
                         ? static_cast<octave_user_function *>(running)
                         : nullptr;
    const Call call(function);
    if (function && is_worker() && is_appdata_function(*function))
      run_appdata_function(*function, [&] { tree_evaluator::visit_statement_list(body); });
    else
      tree_evaluator::visit_statement_list(body);
  }
};
static_assert(sizeof(Evaluator) == sizeof(tree_evaluator), "the live object has no room for more");

void *stock_table = nullptr;

// Lexers come and go, so their shared tables are patched instead.
using FillBuffer = int (*)(base_lexer *, char *, unsigned);
struct LexerPatch {
  const char *table_name;
  FillBuffer ours;
  FillBuffer stock;
};
template <int patch> int fill(base_lexer *lexer, char *buffer, unsigned room);
LexerPatch patches[] = {{"_ZTVN6octave5lexerE", fill<0>, nullptr},
                        {"_ZTVN6octave10push_lexerE", fill<1>, nullptr}};
auto &menders = *new std::map<const base_lexer *, rust::Box<ffi::Mender>>;

template <int patch> int fill(base_lexer *source, char *buffer, unsigned room) {
  const bool is_pushed = source->is_push_lexer(), was_empty = source->m_input_buf.empty();
  const bool begins = !is_pushed && was_empty && static_cast<lexer *>(source)->m_initial_input;
  if (begins && source->input_from_file() && is_worker()) {
    before_parsing(source->m_fcn_file_full_name);
    read_copy_instead(*static_cast<lexer *>(source));
  }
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

// In the Itanium ABI, a pointer to a virtual member holds its offset in the table, plus 1 on x86.
std::size_t slot_of_fill() {
  const auto member = &base_lexer::fill_flex_buffer;
  std::uintptr_t offset = 0;
  std::memcpy(&offset, &member, sizeof offset);
  return offset / sizeof(void *);
}

// Returns the function that was there; null if the table cannot be changed.
FillBuffer replace_fill(const char *table_name, FillBuffer with) {
  auto *table = static_cast<FillBuffer *>(dlsym(RTLD_DEFAULT, table_name));
  if (!table)
    return nullptr;
  // Functions start after the offset to the top and the type's description.
  FillBuffer *slot = table + 2 + slot_of_fill();
  const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  char *page = reinterpret_cast<char *>(slot) - reinterpret_cast<std::uintptr_t>(slot) % page_size;
  // The page stays writable: where Octave was linked without RELRO, it holds live data too.
  return mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0 ? std::exchange(*slot, with)
                                                                : nullptr;
}

bool passes_self_test() {
  int seen = 0;
  const unwind_protect_var<int *> counting(loops_seen, &seen);
  evaluator().push_dummy_scope("parhive");
  const unwind_action leave([] { evaluator().pop_scope(); });
  try {
    int status = 0;
    const std::string test = "parfor (k = 1:2), end, for k = 1:2, end";
    parhive::interpreter().eval_string(test, true, status, 0);
  } catch (const execution_exception &) {
    parhive::interpreter().recover_from_exception();
  }
  return seen == 1;
}

} // namespace

std::string take_over() {
  if (stock_table)
    return "";
  tree_evaluator &live = evaluator();
  if (typeid(live) != typeid(tree_evaluator))
    return "another package has changed Octave's evaluator";
  forget_defined_functions();
  static auto &model = *new Evaluator(parhive::interpreter());
  stock_table = std::exchange(virtual_table_of(live), virtual_table_of(model));
  for (LexerPatch &patch : patches)
    patch.stock = replace_fill(patch.table_name, patch.ours);
  if (patches[0].stock && patches[1].stock && passes_self_test())
    return "";
  give_back();
  return "the interpreter of Octave " OCTAVE_VERSION " did not hand over a test loop";
}

bool has_taken_over() { return stock_table != nullptr; }

void give_back() {
  if (stock_table)
    virtual_table_of(evaluator()) = std::exchange(stock_table, nullptr);
  for (LexerPatch &patch : patches)
    if (patch.stock)
      replace_fill(patch.table_name, std::exchange(patch.stock, nullptr));
}

} // namespace parhive
