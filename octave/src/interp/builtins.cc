#include "interp/builtins.h"

#include <unordered_map>

namespace parhive {

octave_value_list call_builtin(const std::string &name, const octave_value_list &arguments,
                               int outputs) {
  octave_value function = symbols().find_built_in_function(name);
  return interpreter().feval(function, arguments, outputs);
}

octave_value_list query_builtin(const char *name, const octave_value_list &arguments, int outputs) {
  static auto &known = *new std::unordered_map<const char *, octave_value>;
  const auto [place, is_new] = known.try_emplace(name);
  if (is_new)
    place->second = symbols().find_built_in_function(name);
  return call_unframed(place->second, arguments, outputs);
}

octave_value_list call_unframed(const octave_value &builtin, const octave_value_list &arguments,
                                int outputs) {
  const auto &function = static_cast<const octave_builtin &>(builtin.get_rep());
  return function.function() ? function.function()(arguments, outputs)
                             : function.method()(interpreter(), arguments, outputs);
}

octave_value stock_function(const std::string &topic, const std::string &name) {
  const std::string folder = octave::config::fcn_file_dir() + "/" + topic;
  return new octave_fcn_handle(octave::load_fcn_from_file(folder + "/" + name + ".m", folder),
                               name);
}

octave_value replace_builtin(const std::string &name, octave_builtin::fcn with) {
  octave_value stock = symbols().find_built_in_function(name);
  const octave_function &function = *stock.function_value();
  symbols().install_built_in_function(
      name, new octave_builtin(with, name, function.src_file_name(), function.doc_string()));
  return stock;
}

WithoutWarnings::WithoutWarnings() {
  octave_scalar_map all_off;
  all_off.assign("identifier", "all");
  all_off.assign("state", "off");
  errors.set_warning_options(all_off);
}

WithoutWarnings::~WithoutWarnings() {
  errors.set_warning_options(options);
  errors.set_last_warning_message(last_message);
  errors.set_last_warning_id(last_id);
}

} // namespace parhive
