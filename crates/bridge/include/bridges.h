// The headers that cxx generates, one for each bridge. This is the only list of them: `build.rs`
// and `octave/build.mk` read it.
#pragma once

#include "bridge/src/array.rs.h"
#include "bridge/src/block.rs.h"
#include "bridge/src/broadcasts.rs.h"
#include "bridge/src/callbacks.rs.h"
#include "bridge/src/environment.rs.h"
#include "bridge/src/host.rs.h"
#include "bridge/src/paths.rs.h"
#include "bridge/src/payload.rs.h"
#include "bridge/src/plan.rs.h"
#include "bridge/src/profile.rs.h"
#include "bridge/src/random.rs.h"
#include "bridge/src/run.rs.h"
#include "bridge/src/session.rs.h"
#include "bridge/src/state.rs.h"
#include "bridge/src/syntax.rs.h"
#include "bridge/src/value.rs.h"
#include "bridge/src/worker.rs.h"
#include "bridge/src/worker_error.rs.h"
#include "bridge/src/workspace.rs.h"
