% See 'help getCurrentValueStore'.
function all = keys (varargin)
  all = __parhive__ ("keys", varargin{:});
end
