% -*- texinfo -*-
% @deftypefn {} {[@var{names}, @var{default}] =} parallel.listProfiles ()
% Return the names of all profiles, yours and the site's, and that of the default one.
% @seealso{parcluster, parallel.defaultProfile}
% @end deftypefn

function [names, default] = listProfiles (varargin)
  names = __parhive__ ("listProfiles", varargin{:});
  if nargout > 1
    default = parallel.defaultProfile ();
  end
end
