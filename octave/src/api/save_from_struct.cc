#include "api/save_from_struct.h"

#include "interp/builtins.h"

namespace parhive {
namespace {

// Octave's `-struct` takes a variable's name, so the struct gets one in a scope of its own.
octave_value_list save_from_struct(const octave_value &stock, const octave_value_list &arguments,
                                   int outputs) {
  const auto is_option = [](const octave_value &word) {
    return word.is_string() && word.rows() == 1 && word.string_value() == "-fromstruct";
  };
  octave_idx_type place = 0;
  while (place < arguments.length() && !is_option(arguments(place)))
    place++;
  if (place == arguments.length())
    return call_unframed(stock, arguments, outputs);
  if (place + 1 == arguments.length() || !arguments(place + 1).isstruct() ||
      arguments(place + 1).numel() != 1)
    error_with_id("parhive:usage", "save needs one struct after '-fromstruct'. Pass the struct "
                                   "itself, not its name.");
  evaluator().push_dummy_scope("save");
  const octave::unwind_action leave([] { evaluator().pop_scope(); });
  evaluator().assign("fields", arguments(place + 1));
  octave_value_list rewritten = arguments;
  rewritten(place) = "-struct";
  rewritten(place + 1) = "fields";
  return call_unframed(stock, rewritten, outputs);
}

} // namespace

void add_save_from_struct() { wrap_builtin<save_from_struct>("save"); }

} // namespace parhive
