// Makes `exist` and `which` find every public name as a file, since programs ask that way whether
// they can run in parallel.
#pragma once

namespace parhive {

void report_public_names_as_files();

} // namespace parhive
