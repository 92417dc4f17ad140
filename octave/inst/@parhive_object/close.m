% See 'help parallel.pool.PollableDataQueue'.
function close (varargin)
  __parhive__ ("close", varargin{:});
end
