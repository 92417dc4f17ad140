% -*- texinfo -*-
% @deftypefn  {} {@var{total} =} gplus (@var{value})
% @deftypefnx {} {@var{total} =} gplus (@var{value}, @var{target})
% Add up all workers' values, as @code{gop} does with @code{@@plus}.
% @seealso{gop, spmdPlus}
% @end deftypefn

function total = gplus (varargin)
  total = __parhive__ ("gplus", varargin{:});
end
