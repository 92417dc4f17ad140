% -*- texinfo -*-
% @deftypefn  {} {@var{value} =} spmdBroadcast (@var{source}, @var{value})
% @deftypefnx {} {@var{value} =} spmdBroadcast (@var{source})
% The newer name of @code{labBroadcast}.
% @seealso{labBroadcast}
% @end deftypefn

function value = spmdBroadcast (varargin)
  value = __parhive__ ("labBroadcast", varargin{:});
end
