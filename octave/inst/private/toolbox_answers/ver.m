% As Octave's own, but it lists the parallel toolbox. See 'help parhive.settings'.
function varargout = ver (varargin)
  if nargin == 1 && names_toolbox (varargin{1})
    varargout = {toolbox()};
    return
  end
  [varargout{1:nargout}] = feval (__parhive__ ("stock", "ver"), varargin{:});
  if nargin == 0 && nargout > 0
    varargout{1}(end + 1) = toolbox ();
  end
end
