// Brings back the last value of a temporary or of the loop variable, if later code may read it and
// the client has no variable of its own by that name.
#pragma once

#include "codec/codec.h"
#include "interp/site.h"

namespace parhive {

// The client's side.
class LastValues {
public:
  LastValues(const Site &site, const ffi::PlanFacts &facts);

  void write_wishes(Encoder &out) const;
  // One chunk's, to be given to `take` if it is committed.
  using Report = std::map<std::string, octave_value>;
  Report read(Decoder &in) const;
  void take(const Report &report);
  // After the last chunk. It warns of later reads that get another value.
  void assign(const octave_value &last_index) const;
  // Before the client goes on serially.
  void assign_so_far() const;

private:
  const Site &site;
  const ffi::PlanFacts &facts;
  ffi::Afterwards afterwards;
  // True for those that later code is known to read.
  std::map<std::string, bool> wanted;
  // Undefined for a value that has stayed on its worker.
  Report values;
};

// A worker's side.
class LastValueSender {
public:
  explicit LastValueSender(Decoder &in);

  // The variable is about to be cleared for the next iteration.
  void remember(const octave::symbol_record &variable, const octave_value &value);
  // From the current frame.
  void collect(bool has_last_iteration);
  void write(Encoder &out);

private:
  struct Wish {
    // The most bytes that it may take in the last chunk, and in any other.
    std::uint64_t at_end, before_end;
    octave_value value;
    bool is_withheld;
  };
  std::map<std::string, Wish> wishes;
};

// Lets go of those that no variable holds any more.
void release_last_values();

} // namespace parhive
