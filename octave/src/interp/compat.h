// Octave's headers, and every difference between the Octave versions that we support.
#ifndef PARHIVE_COMPAT_H
#define PARHIVE_COMPAT_H

#include <octave/oct.h>

#include <octave/builtin-defun-decls.h>
#include <octave/cdef-class.h>
#include <octave/cdef-manager.h>
#include <octave/cdef-property.h>
#include <octave/cdef-utils.h>
#include <octave/defaults.h>
#include <octave/graphics.h>
#include <octave/input.h>
#include <octave/interpreter.h>
#include <octave/lex.h>
#include <octave/lo-array-errwarn.h>
#include <octave/load-path.h>
#include <octave/oct-env.h>
#include <octave/oct-stream.h>
#include <octave/ov-builtin.h>
#include <octave/ov-class.h>
#include <octave/ov-classdef.h>
#include <octave/ov-complex.h>
#include <octave/ov-cx-mat.h>
#include <octave/ov-cx-sparse.h>
#include <octave/ov-fcn-handle.h>
#include <octave/ov-flt-complex.h>
#include <octave/ov-flt-cx-mat.h>
#include <octave/ov-typeinfo.h>
#include <octave/ov-usr-fcn.h>
#include <octave/pager.h>
#include <octave/parse.h>
#include <octave/pt-all.h>
#include <octave/pt-eval.h>
#include <octave/pt-spmd.h>
#include <octave/stack-frame.h>
#include <octave/version.h>
#if OCTAVE_MAJOR_VERSION >= 9
#include <octave/gh-manager.h>
#endif
#if OCTAVE_MAJOR_VERSION >= 11
#include <octave/blas-proto.h>
#include <octave/oct-specfun.h>
#else
#include <octave/lo-blas-proto.h>
#include <octave/lo-specfun.h>
#endif

#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <string>

// Octave exports this, but no installed header declares it. Octave restores the saved mask after
// each error.
extern "C" void octave_save_signal_mask();

namespace parhive {

using WeakScope = decltype(std::declval<octave::symbol_scope>().get_rep())::weak_type;

inline octave::interpreter &interpreter() { return *octave::interpreter::the_interpreter(); }
inline octave::tree_evaluator &evaluator() { return interpreter().get_evaluator(); }
inline octave::symbol_table &symbols() { return interpreter().get_symbol_table(); }

// In the Itanium ABI, an object begins with its vtable pointer.
template <class Object> void *&virtual_table_of(Object &object) {
  return *reinterpret_cast<void **>(&object);
}

// In that ABI, a pointer to a virtual member begins with its offset in the vtable, plus 1 on x86.
template <class Member> std::size_t virtual_slot_of(Member member) {
  std::uintptr_t offset = 0;
  std::memcpy(&offset, &member, sizeof offset);
  return offset / sizeof(void *);
}

inline void declare_global(const std::string &name) {
  evaluator().install_variable(name, octave_value(), true);
}

// From Octave 8 on, an `inline` object holds a function handle too.
constexpr bool inline_holds_handle = OCTAVE_MAJOR_VERSION >= 8;

inline int parentheses_around(const octave::tree_expression &expression) {
#if OCTAVE_MAJOR_VERSION >= 10
  return static_cast<int>(expression.delim_count());
#else
  return expression.paren_count();
#endif
}

inline std::string operator_of(const octave::tree_expression &expression) {
#if OCTAVE_MAJOR_VERSION >= 11
  return expression.op_str();
#else
  return expression.oper();
#endif
}

// Runs `loop` as a plain for loop over `values`, without evaluating its range again.
inline void run_for_over(octave::tree_simple_for_command &loop, const octave_value &values) {
  using Loop = octave::tree_simple_for_command;
  // The copy borrows the original's subtrees, so its destructor must never run.
  alignas(Loop) char storage[sizeof(Loop)];
#if OCTAVE_MAJOR_VERSION >= 10
  const octave::token here(0, loop.beg_pos(), loop.end_pos());
  octave::tree_constant range(values, here);
  auto *copy = new (storage) Loop(false, here, here, loop.left_hand_side(), here, &range, here,
                                  nullptr, here, loop.body(), here);
#else
  octave::tree_constant range(values, loop.line(), loop.column());
  auto *copy = new (storage) Loop(false, loop.left_hand_side(), &range, nullptr, loop.body(),
                                  nullptr, nullptr, loop.line(), loop.column());
#endif
  evaluator().octave::tree_evaluator::visit_simple_for_command(*copy);
}

} // namespace parhive

#endif
