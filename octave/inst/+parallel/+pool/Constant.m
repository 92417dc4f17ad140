% -*- texinfo -*-
% @deftypefn  {} {@var{c} =} parallel.pool.Constant (@var{value})
% @deftypefnx {} {@var{c} =} parallel.pool.Constant (@var{build})
% @deftypefnx {} {@var{c} =} parallel.pool.Constant (@var{build}, @var{clean_up})
% Make a value that stays on each worker from one loop or future to the next, as @code{@var{c}.Value}.
%
% It is copied, or made by calling @var{build}, when a worker first reads it.  @var{clean_up} gets that
% value when you clear or delete @var{c}, or when the pool closes.
% @seealso{parpool}
% @end deftypefn

function constant = Constant (varargin)
  constant = __parhive__ ("Constant", varargin{:});
end
