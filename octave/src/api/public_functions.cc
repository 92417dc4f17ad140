#include "api/public_functions.h"

#include "interp/builtins.h"

#include <octave/dir-ops.h>

#include <set>

namespace parhive {
namespace {

auto &public_names = *new std::set<std::string>;

// The public function that `word` names, as `gcp` or as `gcp.m`; otherwise empty.
std::string public_name_in(const octave_value &word) {
  const std::string text = word.is_string() && word.rows() == 1 ? word.string_value() : "";
  const std::string name = text.substr(0, text.find('.'));
  return is_public_function(name) && (text == name || text == name + ".m") ? name : "";
}

octave_value_list exist_as_file(const octave_value &stock, const octave_value_list &arguments,
                                int outputs) {
  constexpr double absent = 0, file = 2, built_in = 5;
  octave_value_list results = call_unframed(stock, arguments, outputs);
  if (public_name_in(arguments(0)).empty())
    return results;
  const double found = results(0).double_value();
  const std::string kind = arguments.length() > 1 ? arguments(1).string_value() : "any";
  if (kind == "file" || kind == "any")
    return found == built_in || found == absent ? ovl(file) : results;
  return kind == "builtin" ? ovl(absent) : results;
}

octave_value_list which_as_file(const octave_value &stock, const octave_value_list &arguments,
                                int outputs) {
  octave_value_list names = arguments;
  for (octave_idx_type k = 0; k < names.length(); k++)
    if (const std::string name = public_name_in(arguments(k)); !name.empty())
      names(k) = name;
  return call_unframed(stock, names, outputs);
}

} // namespace

void install_public_functions(const std::string &folder) {
  const string_vector files = octave::sys::dir_entry(folder).read();
  for (const std::string &file : files.std_list()) {
    const std::string name = file.substr(0, file.find('.'));
    if (file == name + ".m" && public_names.insert(name).second)
      symbols().install_built_in_function(name,
                                          octave::load_fcn_from_file(folder + "/" + file, folder));
  }
}

void remove_public_functions() {
  for (const std::string &name : std::exchange(public_names, {}))
    symbols().install_built_in_function(name, {});
}

bool is_public_function(const std::string &name) { return public_names.count(name) > 0; }

void report_public_functions_as_files() {
  wrap_builtin<exist_as_file>("exist");
  wrap_builtin<which_as_file>("__which__");
}

} // namespace parhive
