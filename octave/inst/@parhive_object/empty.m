% An array of no objects, as in parallel.FevalFuture.empty (0, 1).
function none = empty (like, varargin)
  none = reshape (like([]), size (zeros (merge (nargin > 1, varargin, {0}){:})));
end
