% -*- texinfo -*-
% @deftypefn  {} {@var{value} =} labBroadcast (@var{source}, @var{value})
% @deftypefnx {} {@var{value} =} labBroadcast (@var{source})
% Return the value of worker @var{source} on every worker.  All must call it, and only that one need give a value.
% @seealso{gop, spmdBroadcast}
% @end deftypefn

function value = labBroadcast (varargin)
  value = __parhive__ ("labBroadcast", varargin{:});
end
