% See 'help poll'. As a method, it is not hidden by a user's own poll.m.
function [value, ok] = poll (varargin)
  [value, ok] = __parhive__ ("poll", varargin{:});
end
