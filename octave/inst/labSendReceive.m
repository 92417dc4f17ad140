% -*- texinfo -*-
% @deftypefn  {} {@var{received} =} labSendReceive (@var{to}, @var{from}, @var{value})
% @deftypefnx {} {@var{received} =} labSendReceive (@var{to}, @var{from}, @var{value}, @var{tag})
% Send a value to one worker, and receive one with the same tag from another.  The tag is 0 by default.
%
% With @var{to} empty it sends nothing, and with @var{from} empty it returns @code{[]}.
% @seealso{labSend, labReceive, spmdSendReceive}
% @end deftypefn

function received = labSendReceive (varargin)
  received = __parhive__ ("labSendReceive", varargin{:});
end
