% -*- texinfo -*-
% @deftypefn {} {[@var{old}, @var{names}] =} defaultParallelConfig (@dots{})
% The classic name of @code{parallel.defaultProfile}.  It also returns the names of all profiles.
% @seealso{parallel.defaultProfile}
% @end deftypefn

function [name, names] = defaultParallelConfig (varargin)
  name = parallel.defaultProfile (varargin{:});
  names = parallel.listProfiles ();
end
