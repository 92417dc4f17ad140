#include "api/public_functions.h"

#include "interp/builtins.h"

#include <octave/dir-ops.h>

#include <set>

namespace parhive {
namespace {

auto &public_names = *new std::set<std::string>;

octave_value_list exist_as_file(const octave_value &stock, const octave_value_list &arguments,
                                int outputs) {
  constexpr double absent = 0, file = 2, built_in = 5;
  octave_value_list results = call_unframed(stock, arguments, outputs);
  if (!arguments(0).is_string() || arguments(0).rows() != 1 ||
      public_names.count(arguments(0).string_value()) == 0)
    return results;
  const double found = results(0).double_value();
  const std::string kind = arguments.length() > 1 ? arguments(1).string_value() : "any";
  if (kind == "builtin")
    return ovl(absent);
  return found == built_in || (found == absent && kind == "file") ? ovl(file) : results;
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

void report_public_functions_as_files() { wrap_builtin<exist_as_file>("exist"); }

} // namespace parhive
