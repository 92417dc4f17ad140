#include "api/name_value.h"

#include "ffi/bridge.h"

namespace parhive {

octave_value_list with_option_names(const octave_value_list &arguments,
                                    const string_vector &texts) {
  std::list<octave_value> pairs;
  // Counts from the end, since an earlier argument such as `c{:}` may stand for any number.
  octave_idx_type left = arguments.length();
  for (octave_idx_type text = texts.numel(); text > 0 && left > 0; text--) {
    if (texts(text - 1).find('=') == std::string::npos)
      break;
    const std::string name(ffi::option_in(texts(text - 1)));
    if (name.empty())
      break;
    pairs.insert(pairs.begin(), {name, arguments(--left)});
  }
  return pairs.empty() ? arguments : arguments.slice(0, left).append(octave_value_list(pairs));
}

} // namespace parhive
