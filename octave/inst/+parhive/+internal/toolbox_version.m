% The parallel toolbox's entry in ver; empty if another product is named.
% Its version is that of the documentation that parhive follows, so that programs use the modern names.
function entry = toolbox_version (name)
  entry = struct ("Name", "Parallel Computing Toolbox", "Version", "24.2", "Release", "(parhive)", "Date", "");
  if (nargin > 0 && ~(ischar (name) && any (strcmpi (name, {"parallel", "distcomp"}))))
    entry = [];
  end
end
