% See 'help getCurrentValueStore'.
function tf = isKey (varargin)
  tf = logical (__parhive__ ("isKey", varargin{:}));
end
