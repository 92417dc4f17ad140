// Octave values as bytes. Octave's own binary format loses many kinds, and fails past 2^31
// elements.
//
// A payload is a version byte and then values. A value is a tag and what that tag needs. Numbers
// are 64-bit and little-endian whatever the word size, as are a sparse matrix's indices. Array data
// starts at a multiple of 16.
#pragma once

#include "interp/syntax.h"

#include <unordered_map>
#include <vector>

namespace parhive {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ &&
              sizeof(octave_idx_type) == sizeof(void *));

constexpr char format_version = 1;
constexpr int deepest_value = 2000;
constexpr std::size_t array_alignment = 16;
// A value that takes this many bytes is written once, however often a payload holds it.
constexpr std::size_t worth_sharing = 256;

enum class Tag : char {
  Undefined = 'u',
  Double = 'd',
  Dense = 'D',
  Sparse = 'P',
  Range = 'r',
  Diagonal = 'g',
  Permutation = 'p',
  Colon = ':',
  List = ',',
  Cell = 'C',
  Struct = 'S',
  OldObject = 'K',
  // Of a class with `saveobj` or `loadobj`, which take one element at a time.
  SavedOldObject = 'k',
  OldObjectArray = 'a',
  Object = 'O',
  // For `loadobj`: an object's properties, or any other value that `saveobj` has returned.
  ObjectToLoad = 'L',
  SavedObject = 'Z',
  ObjectArray = 'A',
  KnownHandleObject = 'H',
  ParhiveObjects = 'V',
  NamedFunction = 'f',
  InnerFunction = 'i',
  Method = 'm',
  BoundMethod = 'M',
  AnonymousFunction = '@',
  Repeat = 'R',
  Foreign = 'B',
  // Never stored.
  Resident = 'w',
  Broadcast = 'b',
};

// The element types of dense arrays, by their number in a payload.
constexpr builtin_type_t dense_types[] = {
    btyp_double, btyp_float, btyp_complex, btyp_float_complex, btyp_int8,   btyp_int16, btyp_int32,
    btyp_int64,  btyp_uint8, btyp_uint16,  btyp_uint32,        btyp_uint64, btyp_bool,  btyp_char};

// Whether the value is numbers or text that lie side by side in memory.
bool is_dense(const octave_value &value);
// An object of a class from an @folder. Other types claim to be objects too.
inline bool is_old_object(const octave_value &value) {
  return value.type_id() == octave_class::static_type_id();
}
bool is_handle_object(const octave_value &value);
bool holds_handle_object(const octave_value &value);
// Enough to tell a small value from a large one, in a time that does not grow with it.
std::size_t rough_size(const octave_value &value);
// What an encoded range stands for, if this processor's Octave would round it otherwise.
std::optional<NDArray> portable_elements(const octave::range<double> &range);

// The handle objects that both sides have, in the order in which they crossed. One that returns is
// the original again, not a copy of a copy.
class Handles {
public:
  std::vector<octave::cdef_object> objects;
  // The object's number, or -1 after adding it as the next.
  std::int64_t find_or_add(const octave::cdef_object &object);
  bool has(const octave::cdef_object &object) const { return numbers.count(object.get_rep()) > 0; }
  // Puts another object under a number that has been given.
  void set(std::size_t number, const octave::cdef_object &object);

private:
  std::unordered_map<const void *, std::int64_t> numbers;
};

using Properties = std::vector<std::pair<std::string, octave_value>>;
// The stored properties of a classdef object, private ones included.
Properties stored_properties(const octave::cdef_object &of);
// Those of them that are not Transient.
Properties saved_properties(const octave::cdef_object &of);

// Throws a `Refusal` that names what cannot be sent.
class Encoder {
public:
  enum class Into { Payload, Memory };
  explicit Encoder(Into into = Into::Payload, Handles known = {});

  void number(std::int64_t number) { bytes(&number, sizeof number); }
  void text(const std::string &text);
  void dimensions(const dim_vector &dimensions);
  void value(const octave_value &value);
  // As `value`, with the variable's name in a refusal.
  void variable(const std::string &name, const octave_value &value);
  // One matrix with a column for each of `columns`, which are alike. Sparse ones must be columns.
  void columns(const std::vector<octave_value> &columns);

  ffi::Writer &payload();
  std::uint64_t position() const { return flushed + buffer.size(); }
  const std::string &memory() const { return buffer; }

  Handles handles;
  // For comparing values: no `saveobj` runs, and Transient properties are written too.
  bool is_verbatim = false;
  // If set, a distributed array is written as the number of its Composite here, since the workers
  // have it.
  std::optional<std::vector<octave_value>> residents;
  void resident(const octave_value &composite);
  // If set, a large array is written as its number among these.
  ffi::Broadcasts *broadcasts = nullptr;
  // The bytes of the arrays that were written so.
  std::size_t broadcast_bytes = 0;
  // The variables that encoded handles to nested functions read from their parents.
  std::vector<std::string> shared_names;
  // If set, it is told of all code that the values refer to.
  ffi::Encoding *mentions = nullptr;
  void mention(std::string_view code, const std::string &file = "") const;

private:
  Into into;
  rust::Box<ffi::Writer> writer = ffi::new_writer();
  std::string buffer;
  std::uint64_t flushed = 0;
  int depth = 0;
  // Short text may be a function's name, but a long list of it is data.
  std::int64_t names_left = 256;
  // Holds each value, so that its address is not used again.
  std::unordered_map<const void *, std::pair<octave_value, std::uint64_t>> repeats;

  [[noreturn]] static void refuse(const std::string &what);
  void bytes(const void *data, std::size_t size);
  void tag(Tag tag) { buffer.push_back(static_cast<char>(tag)); }
  void indices(const octave_idx_type *indices, std::size_t count);
  void dense_header(const octave_value &like, const dim_vector &dimensions);
  void by_kind(const octave_value &value);
  void numeric(const octave_value &value);
  void sparse(const octave_value &value);
  void cell(const Cell &cell);
  void fields(const octave_map &map);
  void old_object(const octave_value &value);
  void object(const octave::cdef_object &object);
  void function(octave_fcn_handle &handle);
  void foreign(octave_value value);
};

class Decoder {
public:
  explicit Decoder(rust::Box<ffi::View> payload, Handles known = {});

  std::int64_t number();
  // A count of things that each take at least a byte of what is left.
  std::size_t count();
  std::size_t bytes_read() const { return position; }
  std::string text();
  // Fails if this Octave cannot count the elements.
  dim_vector dimensions();
  octave_value value();
  // As `value`, but a large array stays in the shared payload instead of being copied out.
  octave_value borrowed_value();

  Handles handles;
  // The handle objects that a `loadobj` has put in properties that are not Transient. The other
  // side does not have them, so a change to one cannot go back by number.
  Handles unnumbered;
  // This worker's values of the encoder's `residents`.
  std::vector<octave_value> residents;

private:
  std::shared_ptr<rust::Box<ffi::View>> payload;
  const char *start;
  std::size_t size;
  std::size_t position = 0;
  int depth = 0;
  // The elements that the open cells have yet to read. Each takes a byte, which bounds their
  // memory.
  std::size_t awaited = 0;
  bool borrows = false;
  std::unordered_map<std::uint64_t, octave_value> repeats;
  // The handle objects that `loadobj` has yet to return, by number.
  struct Loading {
    octave::cdef_class its_class;
    bool is_in_cycle;
  };
  std::unordered_map<std::size_t, Loading> loading;

  const char *bytes(std::size_t count, std::size_t each = 1);
  template <class T> Array<T> array(const dim_vector &dimensions);
  template <class Matrix> Matrix sparse_matrix();
  octave_value by_tag(Tag tag);
  octave_value dense();
  octave_value sparse();
  octave_value range(double base, double step, double limit);
  Cell cell();
  octave_map fields();
  octave_value old_object(Tag tag);
  octave_value object(Tag tag);
  octave_value known_object();
  void note_unnumbered(const octave_value &value, bool is_loaded = false);
  octave_value object_array();
  octave_value function(Tag tag);
  octave_value foreign();
};

[[noreturn]] void damaged();
// Fails if this is a 32-bit Octave that cannot count the elements of such an array.
void check_size(const std::vector<std::uint64_t> &dims);

// Unmaps the payloads that no borrowed array uses any more.
void release_unused_payloads();

// Runs `read`. An error in it is no fault of the user's code, so it becomes a `Refusal`.
template <class Read> auto rebuilding(const std::string &name, Read read) {
  try {
    return read();
  } catch (const octave::execution_exception &failure) {
    if (failure.identifier() == "parhive:value:tooLarge")
      throw;
    interpreter().recover_from_exception();
    throw Refusal{"'" + name + "' cannot be rebuilt in another process (" + failure.message() +
                  "). Put the files of its classes and functions on the path."};
  }
}

} // namespace parhive
