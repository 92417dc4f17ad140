% -*- texinfo -*-
% @deftypefn  {} {@var{pool} =} gcp ()
% @deftypefnx {} {@var{pool} =} gcp ("nocreate")
% Return the current pool.
%
% If none is open, one starts, unless @qcode{"nocreate"} is given or the @code{AutoCreate} setting is
% off.  The result is then empty, and deleting it does nothing.
% @seealso{parpool}
% @end deftypefn

function pool = gcp (varargin)
  pool = __parhive__ ("gcp", varargin{:});
end
