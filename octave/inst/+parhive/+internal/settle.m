% -*- texinfo -*-
% @deftypefn  {} {} parhive.internal.settle (@var{constant}, @var{own})
% Internal function of @code{parallel.pool.Constant}: each worker gives it its value of the Composite @var{own}.
% @end deftypefn

function settle (constant, own)
  spmd
    feval ("__parhive__", "settle", constant, own);
  end
end
