% Runs code in a fresh workspace. Returns the value that it leaves in `result`, or its error.
function outcome__ = outcome_of (code__)
  try
    eval (code__);
    outcome__ = {"result", result};
  catch failure__
    outcome__ = {"error", failure__.identifier, failure__.message};
  end
end
