% The outputs of findJob or findTask. Only Octave can call a user's test.
function found = find_objects (name, outputs, varargin)
  has_test = numel (varargin) == 2 && is_function_handle (varargin{2});
  found = __parhive__ (name, outputs > 1, varargin{1:end - has_test});
  if outputs <= 1
    found = {found};
  end
  if has_test
    passing = @(all) all(logical (arrayfun (varargin{2}, all)), :);
    found = cellfun (passing, found, "UniformOutput", false);
  end
end
