% Takes MATLAB's generators too.
function outputs = rng (varargin)
  outputs = __parhive__ ("rng", varargin{:});
end
