% -*- texinfo -*-
% @deftypefn  {} {@var{joined} =} spmdCat (@var{value})
% @deftypefnx {} {@var{joined} =} spmdCat (@var{value}, @var{dim})
% @deftypefnx {} {@var{joined} =} spmdCat (@var{value}, @var{dim}, @var{target})
% The newer name of @code{gcat}.
% @seealso{gcat}
% @end deftypefn

function joined = spmdCat (varargin)
  joined = __parhive__ ("gcat", varargin{:});
end
