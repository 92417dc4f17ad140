% -*- texinfo -*-
% @deftypefn  {} {} labSend (@var{value}, @var{workers})
% @deftypefnx {} {} labSend (@var{value}, @var{workers}, @var{tag})
% Send any value to each of these workers of the block.  The tag is a whole number, by default 0.
%
% It does not wait for the receive, unless that worker has yet to take 1 GB or 65,536 messages of this one's.
% @seealso{labReceive, labSendReceive, spmdSend}
% @end deftypefn

function labSend (varargin)
  __parhive__ ("labSend", varargin{:});
end
