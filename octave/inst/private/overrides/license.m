% Grants the parallel toolbox.
function outputs = license (~, ~, varargin)
  outputs = [];
  if (numel (varargin) == 2 && iscellstr (varargin) && any (strcmpi (varargin{1}, {"test", "checkout"})) && ...
      strcmpi (varargin{2}, "Distrib_Computing_Toolbox"))
    outputs = {true, ""};
  end
end
