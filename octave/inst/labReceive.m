% -*- texinfo -*-
% @deftypefn  {} {[@var{value}, @var{source}, @var{tag}] =} labReceive ()
% @deftypefnx {} {[@dots{}] =} labReceive (@var{source})
% @deftypefnx {} {[@dots{}] =} labReceive (@var{source}, @var{tag})
% Wait for the oldest message that matches, and return it.
%
% @var{source} is a worker's number or @qcode{"any"}.  Without a tag, any matches.  If no such message can ever
% come, the error says who waits for whom.
% @seealso{labSend, labProbe, spmdReceive}
% @end deftypefn

function varargout = labReceive (varargin)
  [varargout{1:max(nargout, 1)}] = __parhive__ ("labReceive", varargin{:});
end
