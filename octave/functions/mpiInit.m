% -*- texinfo -*-
% @deftypefn {} {} mpiInit ()
% Do nothing: workers can always send messages.  Old programs call this first.
% @seealso{labSend}
% @end deftypefn

function mpiInit ()
end
