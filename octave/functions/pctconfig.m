% -*- texinfo -*-
% @deftypefn  {} {@var{config} =} pctconfig ()
% @deftypefnx {} {@var{config} =} pctconfig (@var{name}, @var{value}, @dots{})
% Say where the nodes of a scheduler's pool reach this Octave, if the cluster's @code{PoolAddress} does not.
%
% @table @code
% @item hostname
% This machine's name or address.  If it is empty, they try all its addresses.
% @item portrange
% @code{[@var{first} @var{last}]}, of which a pool takes the first free one; or 0 for any port.
% @end table
%
% It lasts until Octave exits.  Other pools and jobs never connect to this Octave, so they need neither.
% @seealso{parpool}
% @end deftypefn

function config = pctconfig (varargin)
  current = __parhive__ ("pctconfig", varargin{:});
  if nargout > 0 || nargin == 0
    config = current;
  end
end
