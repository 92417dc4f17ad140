% As Octave's own, but it grants the parallel toolbox. See 'help parhive.settings'.
function varargout = license (varargin)
  asks = nargin == 2 && ischar (varargin{1}) && any (strcmpi (varargin{1}, {"test", "checkout"}));
  if asks && strcmpi (varargin{2}, "Distrib_Computing_Toolbox")
    varargout = {true, ""};
  else
    [varargout{1:nargout}] = feval (__parhive__ ("stock", "license"), varargin{:});
  end
end
