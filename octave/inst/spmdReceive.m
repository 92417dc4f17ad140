% -*- texinfo -*-
% @deftypefn  {} {[@var{value}, @var{source}, @var{tag}] =} spmdReceive ()
% @deftypefnx {} {[@dots{}] =} spmdReceive (@var{source})
% @deftypefnx {} {[@dots{}] =} spmdReceive (@var{source}, @var{tag})
% The newer name of @code{labReceive}.
% @seealso{labReceive}
% @end deftypefn

function varargout = spmdReceive (varargin)
  [varargout{1:max(nargout, 1)}] = __parhive__ ("labReceive", varargin{:});
end
