% -*- texinfo -*-
% @deftypefn  {} {@var{received} =} spmdSendReceive (@var{to}, @var{from}, @var{value})
% @deftypefnx {} {@var{received} =} spmdSendReceive (@var{to}, @var{from}, @var{value}, @var{tag})
% The newer name of @code{labSendReceive}.
% @seealso{labSendReceive}
% @end deftypefn

function received = spmdSendReceive (varargin)
  received = __parhive__ ("labSendReceive", varargin{:});
end
