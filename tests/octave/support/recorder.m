% A function that appends its arguments to a log, and one that returns the log: a cell array with a row for each call.
function [record, read] = recorder ()
  log = containers.Map ("KeyType", "double", "ValueType", "any");
  record = @(varargin) append_call (log, varargin);
  read = @() vertcat (values (log){:});
end

function append_call (log, given)
  log(double (log.Count) + 1) = given; %#ok<NASGU>
end
