#include "parfor/window.h"

#include "state/object_tracking.h"
#include "worker/worker.h"

#include <octave/ov-bool-mat.h>
#include <octave/ov-bool.h>

namespace parhive {
namespace {

// Octave would make a scalar of one element, and version 11 hides the array class's constructor.
octave_value kept_as_array(const boolNDArray &element) {
  octave_value array = boolNDArray();
  static_cast<octave_bool_matrix *>(array.internal_rep())->matrix_ref() = element;
  return array;
}

// Octave lets these scalars take other classes than their arrays do: `true` takes a character,
// and a single complex number refuses an integer.
void widen(octave_value &part) {
  if (part.type_id() == octave_bool::static_type_id())
    part = kept_as_array(part.bool_array_value());
  else if (part.type_id() == octave_float_complex::static_type_id())
    part = new octave_float_complex_matrix(part.float_complex_array_value());
}

} // namespace

class WindowValue : public octave_base_value {
public:
  explicit WindowValue(Window *window = nullptr) : window(window) {}

  octave_base_value *clone() const override { return new WindowValue(window); }
  bool is_defined() const override { return true; }
  // Octave looks into a constant to count the targets of an assignment.
  bool is_constant() const override { return window->slice.read; }
  dim_vector dims() const override {
    return window->whole.numel() > 0 || window->part.is_undefined() ? window->whole
                                                                    : window->part.dims();
  }
  octave_idx_type xnumel(const octave_value_list &subscripts) override {
    return subscripts.empty() ? 1 : octave_base_value::xnumel(subscripts);
  }

  using octave_base_value::subsref;
  // Octave calls this one to prepare an assignment, where a missing element is no surprise.
  octave_value subsref(const std::string &type, const Links &links) override {
    const octave_value_list results = window->read(type, links, 1);
    return results.empty() ? octave_value() : results(0);
  }
  octave_value_list subsref(const std::string &type, const Links &links, int outputs) override {
    try {
      return window->read(type, links, outputs);
    } catch (const octave::execution_exception &) {
      window->explain_bounds(links.front());
      throw;
    }
  }
  octave_value subsasgn(const std::string &type, const Links &links,
                        const octave_value &value) override {
    window->assign(type, links, value);
    return {this, true};
  }

  // An assignment with no semicolon shows the part that this worker has.
  bool print_name_tag(std::ostream &out, const std::string &name) const override {
    return window->part.print_name_tag(out, name);
  }
  void print(std::ostream &out, bool as_source) override { window->part.print(out, as_source); }

private:
  Window *window;
  DECLARE_OV_TYPEID_FUNCTIONS_AND_DATA
};
DEFINE_OV_TYPEID_FUNCTIONS_AND_DATA(WindowValue, "parfor slice", "parfor slice");

void register_window_type() { WindowValue::register_type(); }

std::string outline(const ffi::Slice &slice, const octave_value &array) {
  if (array.is_undefined())
    return "undefined";
  std::string outline = array.class_name() + (array.issparse() ? " sparse" : "");
  const dim_vector size = array.dims().redim(static_cast<int>(slice.spans.size()));
  for (std::size_t k = 0; k < slice.spans.size(); k++)
    if (slice.spans[k])
      outline += " " + std::to_string(size(static_cast<int>(k)));
  const auto &probed = slice.probed_fields;
  if (array.isstruct())
    for (const std::string &field : array.map_keys().std_list())
      if (slice.reads_elements ||
          std::count(probed.begin(), probed.end(), rust::String::lossy(field)) > 0)
        outline += " ." + field;
  return outline;
}

Window::Window(const ffi::Slice &slice, Decoder *in, const double &index, bool ascends)
    : slice(slice), name(slice.name), index(index), ascends(ascends && slice.lookup.empty()) {
  if (!in)
    return;
  origin = in->value().double_value();
  places = in->value().array_value();
  whole = in->dimensions();
  part = in->borrowed_value();
}

octave_value Window::variable() { return new WindowValue(this); }

void Window::write_results(Encoder &out) const {
  out.text(outline_as_seen);
  try {
    log.write(out);
  } catch (const Refusal &refusal) {
    throw Refusal{"'" + name + "' is given a value that cannot travel: " + refusal.reason};
  }
}

Links Window::localised(const Links &links) const {
  Links local = links;
  octave_value_list &subscripts = local.front();
  const auto place = static_cast<octave_idx_type>(slice.position);
  const bool is_number = subscripts.length() == static_cast<octave_idx_type>(slice.spans.size()) &&
                         subscripts(place).is_real_scalar();
  const double given = is_number ? subscripts(place).double_value() : NAN;
  const double *first = places.data(), *end = first + places.numel();
  const double *found = std::lower_bound(first, end, given);
  const bool is_expected = slice.lookup.empty() ? given == index + static_cast<double>(slice.offset)
                                                : given < 1 || (found != end && *found == given);
  if (!is_expected)
    abandon_now("a subscript of '" + name + "' is not the single number that it seemed to be. " +
                "Compute the subscripts as plain doubles first.");
  // A subscript below 1 goes through as it is, to get Octave's own error.
  if (given >= 1)
    subscripts(place) =
        (places.isempty() ? given - origin : static_cast<double>(found - first)) + 1;
  return local;
}

octave_value_list Window::read(const std::string &type, const Links &links, int outputs) {
  if (part.is_undefined())
    error_with_id("Octave:undefined-function", "'%s' undefined", name.c_str());
  if (slice.written && outline_as_seen.empty())
    outline_as_seen = outline(slice, part);
  return part.subsref(type, localised(links), outputs);
}

// The part's error would speak of its own size, not the whole array's.
void Window::explain_bounds(const octave_value_list &subscripts) const {
  const int count = static_cast<int>(subscripts.length());
  const dim_vector extent = whole.redim(count);
  for (int k = 0; k < count; k++) {
    octave_idx_type largest = 0;
    try {
      largest = subscripts(k).index_vector().extent(0);
    } catch (const octave::index_exception &) {
      // A subscript that is no index at all has the right error already.
      return;
    }
    if (largest <= extent(k))
      continue;
    if (slice.written && (!ascends || k != static_cast<int>(slice.position)))
      abandon_now("'" + name + "' is read beyond the size that it had, where another iteration " +
                  "may have made it grow. Give it its full size before the loop.");
    if (part.is_defined())
      octave::err_index_out_of_range(count, k + 1, largest, extent(k), whole);
  }
}

void Window::assign(const std::string &type, const Links &links, const octave_value &value) {
  // Whether it fails depends on the array's form as much as whether it succeeds.
  const octave::unwind_action note_form([this] {
    if (slice.in_try && outline_as_seen.empty())
      outline_as_seen = outline(slice, part);
  });
  if (origin > 1 || whole.numel() > 1)
    widen(part);
  const std::uint64_t assignments = tracked_assignments();
  if (slice.read)
    part.assign(octave_value::op_asn_eq, type, localised(links), value);
  // What is assigned within one of the client's handle objects goes back as that object's change.
  if (tracked_assignments() == assignments)
    log.add(type, links, value);
}

} // namespace parhive
