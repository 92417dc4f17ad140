% -*- texinfo -*-
% @deftypefn {} {} saveProfile (@var{cluster})
% Store a cluster's properties in the profile that it came from.
%
% The file is written anew, without its comments.  A site's profile stays as it is: you get your own.
% @seealso{saveAsProfile, parcluster}
% @end deftypefn

function saveProfile (varargin)
  __parhive__ ("saveProfile", varargin{:});
end
