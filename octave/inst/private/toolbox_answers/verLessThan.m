% As Octave's own, but it knows the parallel toolbox. See 'help parhive.settings'.
function is_less = verLessThan (varargin)
  if nargin == 2 && names_toolbox (varargin{1})
    is_less = compare_versions (toolbox ().Version, varargin{2}, "<");
  else
    is_less = feval (__parhive__ ("stock", "verLessThan"), varargin{:});
  end
end
