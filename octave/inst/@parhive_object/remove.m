% See 'help getCurrentValueStore'.
function remove (varargin)
  __parhive__ ("remove", varargin{:});
end
