// What the .oct file does for the Rust side. None of these throws: an exception is kept, ends the
// current wait, and is thrown once Rust has returned.
#pragma once

#include "rust/cxx.h"

namespace parhive::ffi {

struct Encoding;
struct Source;
struct VariableFacts;
enum class FunctionKind : std::uint8_t;

bool interrupted() noexcept;
void print(bool is_stderr, rust::Slice<const std::uint8_t> text) noexcept;
void warn(rust::Str id, rust::Str message) noexcept;

VariableFacts variable_facts(rust::Str name) noexcept;
FunctionKind function_kind(rust::Str name) noexcept;
std::uint64_t variable_bytes(rust::Str name) noexcept;
bool variable_holds_handle(rust::Str name) noexcept;
bool is_open_file(double identifier) noexcept;

bool encode(const Source &source, Encoding &into) noexcept;
rust::Vec<std::uint8_t> load_path() noexcept;
rust::Vec<std::uint8_t> octave_prefix() noexcept;

} // namespace parhive::ffi
