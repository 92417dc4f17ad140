% -*- texinfo -*-
% @deftypefn  {} {} spmdSend (@var{value}, @var{workers})
% @deftypefnx {} {} spmdSend (@var{value}, @var{workers}, @var{tag})
% The newer name of @code{labSend}.
% @seealso{labSend}
% @end deftypefn

function spmdSend (varargin)
  __parhive__ ("labSend", varargin{:});
end
