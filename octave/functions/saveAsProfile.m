% -*- texinfo -*-
% @deftypefn {} {} saveAsProfile (@var{cluster}, @var{name})
% Store a cluster's properties in a new profile, which @code{parcluster (@var{name})} opens.
% @seealso{saveProfile, parallel.exportProfile}
% @end deftypefn

function saveAsProfile (varargin)
  __parhive__ ("saveAsProfile", varargin{:});
end
