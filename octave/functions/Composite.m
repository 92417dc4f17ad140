% -*- texinfo -*-
% @deftypefn  {} {@var{C} =} Composite ()
% @deftypefnx {} {@var{C} =} Composite (@var{n})
% @deftypefnx {} {@var{C} =} Composite (@var{pool}, @dots{})
% Return a Composite with no values, on the workers that @code{spmd} would use with the same arguments.
%
% Each variable that an @code{spmd} block assigns is a Composite afterwards.  @code{@var{C}@{k@}} fetches worker
% k's value, @code{@var{C}(k)} gives it in a cell, and @code{@var{C}@{k@} = value} stores one.  In the next block,
% each worker sees its own.  @code{exist (@var{C})} tells which workers have one.  Clearing it frees their memory.
% @seealso{labindex}
% @end deftypefn

function C = Composite (varargin)
  C = __parhive__ ("Composite", varargin{:});
end
