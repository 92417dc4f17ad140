#include "api/public_names.h"

#include "api/overrides.h"
#include "api/public_functions.h"
#include "ffi/bridge.h"
#include "interp/builtins.h"

#include <unistd.h>

namespace parhive {
namespace {

// Reads `gcp.m` as `gcp`.
std::string name_in(const octave_value &word) {
  const std::string text = word.is_string() && word.rows() == 1 ? word.string_value() : "";
  const bool has_ending = text.size() > 2 && text.compare(text.size() - 2, 2, ".m") == 0;
  return has_ending ? text.substr(0, text.size() - 2) : text;
}

bool is_compiled(const std::string &name) {
  return is_compiled_function(name) ||
         ((name == "parfor" || name == "spmd") && answers_as_toolbox());
}

bool is_in_our_packages(const std::string &name) {
  const auto starts_with = [&](const char *start) { return name.rfind(start, 0) == 0; };
  return starts_with("parallel.") || starts_with("parhive.") || starts_with("matlab.addons.");
}

// The file of a function such as `parallel.pool.Constant`; empty if `name` is none of ours.
std::string file_in_package(std::string name) {
  if (!is_in_our_packages(name))
    return "";
  std::string file = package_folder;
  for (std::size_t dot; (dot = name.find('.')) != std::string::npos; name.erase(0, dot + 1))
    file += "/+" + name.substr(0, dot);
  file += "/" + name + ".m";
  return access(file.c_str(), F_OK) == 0 ? file : "";
}

bool is_class(const std::string &name) {
  return name == "distributed" || name == "codistributed" || ffi::is_public_class(name);
}

octave_value_list exist_as_file(const octave_value &stock, const octave_value_list &arguments,
                                int outputs) {
  constexpr double absent = 0, file = 2, built_in = 5, class_name = 8;
  octave_value_list results = call_unframed(stock, arguments, outputs);
  const std::string kind = arguments.length() > 1 ? arguments(1).string_value() : "any";
  if (const double found = results(0).double_value();
      kind == "var" || (found != absent && found != built_in))
    return results;
  const std::string name = name_in(arguments(0));
  if (kind == "builtin" && (is_public_function(name) || is_compiled(name)))
    return ovl(is_compiled(name) ? built_in : absent);
  if ((kind == "file" || kind == "any") &&
      (is_public_function(name) || is_compiled(name) || !file_in_package(name).empty()))
    return ovl(file);
  const bool may_be_class = kind == "class" || (kind == "any" && is_in_our_packages(name));
  return may_be_class && is_class(name) ? ovl(class_name) : results;
}

octave_value_list which_as_file(const octave_value &stock, const octave_value_list &arguments,
                                int outputs) {
  octave_value_list names = arguments;
  for (octave_idx_type k = 0; k < names.length(); k++)
    if (const std::string name = name_in(arguments(k)); is_public_function(name))
      names(k) = name;
  octave_map found = call_unframed(stock, names, outputs)(0).map_value();
  Cell files = found.getfield("file"), types = found.getfield("type");
  for (octave_idx_type k = 0; k < std::min(names.length(), files.numel()); k++) {
    const std::string name = name_in(names(k)), own = file_in_package(name);
    if (files(k).isempty() && (!own.empty() || is_compiled(name) || is_class(name))) {
      files(k) = own.empty() ? library_file : own;
      types(k) = "function";
    }
  }
  found.setfield("file", files);
  found.setfield("type", types);
  return ovl(found);
}

} // namespace

void report_public_names_as_files() {
  wrap_builtin<exist_as_file>("exist");
  wrap_builtin<which_as_file>("__which__");
}

} // namespace parhive
