#include "state/location.h"

#include <filesystem>
#include <sstream>
#include <strings.h>

namespace parhive {
namespace {

std::vector<std::string> parts_of_key(const std::string &key) {
  std::vector<std::string> parts(3);
  std::istringstream lines(key.substr(1));
  for (std::string &part : parts)
    std::getline(lines, part);
  return parts;
}

} // namespace

std::string describe_state(const std::string &key) {
  const std::vector<std::string> parts = parts_of_key(key);
  switch (kind_of(key)) {
  case StateKind::Global:
    return "the global '" + parts[0] + "'";
  case StateKind::Persistent:
    return "the persistent variable '" + parts[0] + "' of " + parts[1];
  case StateKind::Appdata:
    return "the root's appdata '" + parts[0] + "'";
  case StateKind::UserData:
    return "the root's UserData";
  case StateKind::Base:
    return "'" + parts[0] + "' in the base workspace";
  default:
    return "the environment variable '" + parts[0] + "'";
  }
}

std::vector<std::string> names_to_clear(const std::string &key) {
  const std::vector<std::string> parts = parts_of_key(key);
  return {parts[1], std::filesystem::path(parts[2]).stem()};
}

octave_scalar_map root_appdata() {
  const octave_value all = octave::Fget(interpreter(), ovl(0, "__appdata__"), 1)(0);
  return all.isstruct() ? all.scalar_map_value() : octave_scalar_map();
}

octave_value StateLocation::get() const {
  switch (kind_of(key)) {
  case StateKind::Persistent: {
    const auto live = scope.lock();
    return live ? live->persistent_varval(offset) : octave_value();
  }
  case StateKind::Global:
    return evaluator().global_varval(key.substr(1));
  case StateKind::Appdata:
    return root_appdata().getfield(key.substr(1));
  case StateKind::UserData: {
    const octave_value value = octave::Fget(interpreter(), ovl(0, "userdata"), 1)(0);
    return value.is_zero_by_zero() && value.is_double_type() ? octave_value() : value;
  }
  case StateKind::Base:
    return evaluator().top_level_varval(key.substr(1));
  default: {
    // Octave's `getenv` does not distinguish an empty variable from an unset one.
    const std::string text = octave::sys::env::getenv(key.substr(1));
    return text.empty() ? octave_value() : text;
  }
  }
}

void StateLocation::put(const octave_value &value) const {
  const std::string name = key.substr(1);
  switch (kind_of(key)) {
  case StateKind::Persistent:
    if (const auto live = scope.lock())
      live->persistent_varref(offset) = value;
    return;
  case StateKind::Global:
    return evaluator().global_assign(name, value);
  case StateKind::Appdata: {
    octave_scalar_map all = root_appdata();
    value.is_defined() ? all.setfield(name, value) : all.rmfield(name);
    octave::Fset(interpreter(), ovl(0, "__appdata__", all), 0);
    return;
  }
  case StateKind::UserData:
    octave::Fset(interpreter(), ovl(0, "userdata", value.is_defined() ? value : Matrix()), 0);
    return;
  case StateKind::Base:
    return evaluator().top_level_assign(name, value);
  default:
    value.is_defined() ? setenv(name.c_str(), value.string_value().c_str(), 1)
                       : unsetenv(name.c_str());
  }
}

bool names_user_data(const octave_value_list &arguments) {
  if (arguments.length() < 2 || !arguments(0).is_real_scalar() || arguments(0).double_value() != 0)
    return false;
  for (octave_idx_type k = 1; k < arguments.length(); k += 2)
    if (arguments(k).is_string() && arguments(k).rows() == 1 &&
        strcasecmp(arguments(k).string_value().c_str(), "userdata") == 0)
      return true;
  return false;
}

octave_value overlaid(const octave_value &onto, const octave_value &from, const Cell &own) {
  octave_scalar_map result = onto.scalar_map_value();
  const octave_scalar_map given = from.scalar_map_value();
  const std::list<std::string> kept = string_vector(own.cellstr_value()).std_list();
  for (const std::string &field : given.fieldnames().std_list())
    if (std::count(kept.begin(), kept.end(), field) == 0)
      result.setfield(field, given.getfield(field));
  return result;
}

} // namespace parhive
