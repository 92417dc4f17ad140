% -*- texinfo -*-
% @deftypefn  {} {@var{joined} =} gcat (@var{value})
% @deftypefnx {} {@var{joined} =} gcat (@var{value}, @var{dim})
% @deftypefnx {} {@var{joined} =} gcat (@var{value}, @var{dim}, @var{target})
% Concatenate all workers' values in the workers' order, by default along dimension 2.  @var{target} is as for @code{gop}.
% @seealso{gop, spmdCat}
% @end deftypefn

function joined = gcat (varargin)
  joined = __parhive__ ("gcat", varargin{:});
end
