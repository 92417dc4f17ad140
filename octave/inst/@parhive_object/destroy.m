% See 'help destroy'. As a method, it is not hidden by a user's own destroy.m.
function destroy (varargin)
  __parhive__ ("delete", varargin{:});
end
