% Knows the parallel toolbox by its short names.
function outputs = verLessThan (~, ~, varargin)
  outputs = [];
  if (numel (varargin) == 2 && ~isempty (parhive.internal.toolbox_version (varargin{1})))
    toolbox = parhive.internal.toolbox_version ();
    outputs = {compare_versions(toolbox.Version, varargin{2}, "<")};
  end
end
