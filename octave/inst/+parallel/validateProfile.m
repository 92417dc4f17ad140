% -*- texinfo -*-
% @deftypefn  {} {} parallel.validateProfile ()
% @deftypefnx {} {} parallel.validateProfile (@var{profile})
% @deftypefnx {} {} parallel.validateProfile (@dots{}, @var{name}, @var{value})
% Check the cluster of a profile, or of the default one.  The options are those of @code{validate}.
% @seealso{validate, parcluster}
% @end deftypefn

function validateProfile (varargin)
  named = mod (nargin, 2);
  validate (__parhive__ ("parcluster", varargin{1:named}), varargin{named + 1:end});
end
