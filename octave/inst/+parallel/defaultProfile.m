% -*- texinfo -*-
% @deftypefn  {} {@var{name} =} parallel.defaultProfile ()
% @deftypefnx {} {@var{old} =} parallel.defaultProfile (@var{name})
% Return the name of the default profile, or choose another for this and every later Octave.
%
% @code{parcluster}, @code{parpool}, @code{parfor}, @code{batch} and the @command{parhive} command use it
% where no other is named.
% @seealso{parallel.listProfiles, parcluster}
% @end deftypefn

function name = defaultProfile (varargin)
  name = __parhive__ ("defaultProfile", varargin{:});
end
