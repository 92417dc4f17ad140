% -*- texinfo -*-
% @deftypefn  {} {@var{c} =} parallel.pool.Constant (@var{value})
% @deftypefnx {} {@var{c} =} parallel.pool.Constant (@var{build})
% @deftypefnx {} {@var{c} =} parallel.pool.Constant (@var{build}, @var{clean_up})
% @deftypefnx {} {@var{c} =} parallel.pool.Constant (@var{composite})
% Make a value that stays on each worker from one loop or future to the next, as @code{@var{c}.Value}.
%
% It is copied, or made by calling @var{build}, when a worker first reads it.  @var{clean_up} gets that
% value when you clear or delete @var{c}, or when the pool closes.  Of a @var{composite}, each worker
% keeps its own value, and nothing is copied.
%
% A constant of a @var{value} or of @var{build} can also be passed to a job.
% @seealso{parpool}
% @end deftypefn

function constant = Constant (varargin)
  constant = __parhive__ ("Constant", varargin{:});
  if (isa (varargin{1}, "Composite"))
    parhive.internal.settle (constant, varargin{1});
  end
end
