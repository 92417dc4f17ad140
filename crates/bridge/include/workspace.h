// What the planner asks about the client's workspace. As in host.h, none of these throws.
#pragma once

#include "rust/cxx.h"

namespace parhive::ffi {

struct VariableFacts;
enum class FunctionKind : std::uint8_t;

VariableFacts variable_facts(rust::Str name) noexcept;
FunctionKind function_kind(rust::Str name) noexcept;
std::uint64_t variable_bytes(rust::Str name) noexcept;
bool variable_holds_handle(rust::Str name) noexcept;
bool is_open_file(double identifier) noexcept;

} // namespace parhive::ffi
