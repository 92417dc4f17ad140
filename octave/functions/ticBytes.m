% -*- texinfo -*-
% @deftypefn  {} {} ticBytes (@var{pool})
% @deftypefnx {} {@var{start} =} ticBytes (@var{pool})
% Start counting the bytes that pass between this Octave and a pool's workers.
% @seealso{tocBytes}
% @end deftypefn

function start = ticBytes (pool)
  counts = cell2mat (__parhive__ ("traffic", pool));
  if nargout > 0
    start = counts;
  else
    parhive.internal.last_tic_bytes (pool, counts);
  end
end
