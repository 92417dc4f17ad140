% See 'help getCurrentValueStore'.
function put (varargin)
  __parhive__ ("put", varargin{:});
end
