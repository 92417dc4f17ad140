% See 'help send'. As a method, it is not hidden by a user's own send.m.
function send (varargin)
  __parhive__ ("send", varargin{:});
end
