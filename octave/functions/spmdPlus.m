% -*- texinfo -*-
% @deftypefn  {} {@var{total} =} spmdPlus (@var{value})
% @deftypefnx {} {@var{total} =} spmdPlus (@var{value}, @var{target})
% The newer name of @code{gplus}.
% @seealso{gplus}
% @end deftypefn

function total = spmdPlus (varargin)
  total = __parhive__ ("gplus", varargin{:});
end
