% -*- texinfo -*-
% @deftypefn  {} {@var{count} =} parhive.internal.ring (@var{pool})
% Internal function of @code{validate}: how many of a pool's workers hear from their neighbour.
% @end deftypefn

function count = ring (pool)
  % The block runs where this Composite is.
  own = builtin ("Composite", pool);
  own(:) = num2cell (1:numel (own));
  spmd
    left = mod (labindex () - 2, numlabs ()) + 1;
    heard = builtin ("gplus", labSendReceive (mod (labindex (), numlabs ()) + 1, left, own) == left);
  end
  count = double (heard{1});
end
